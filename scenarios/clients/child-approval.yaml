title: A child asks for approval inside its parent's turn
thread: { approvalPolicy: untrusted }
model:
  main:
    - spawn: ant
    - join: ant
    - say: The helper made it.
  ant:
    - [gate: go, exec: touch marker]
    - say: Ants built it.
steps:
  - turn: Start a helper.
  - wait: { method: item/started, frame: { params: { item: { tool: wait } } } }
  - release: go
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - answer: { thread: ant }
  - wait: { method: turn/completed, thread: ant }
  - wait: turn/completed
check:
  rule: [KID-3, APR-7]
  why: A child's request must be answered too, or its parent waits for ever.
  reply: The helper made it.
  never: Ants
  answer: accept
