title: A child's message is the last before its parent's turn completes
model:
  main:
    - spawn: ant
    - [say: That is my answer., gate: end]
  ant: [[gate: go, say: Ants march., gate: never]]
steps:
  - turn: Start a helper.
  - wait: { method: item/completed, item: agentMessage }
  - release: go
  - wait: { method: item/completed, item: agentMessage, thread: ant }
  - release: end
  - wait: turn/completed
check:
  rule: KID-2
  why: The last message on the connection can be a child's, and is then not the reply.
  reply: That is my answer.
  never: Ants
