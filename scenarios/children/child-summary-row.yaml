title: The parent's wait item is the summary of a child, and the child's own end does not touch it
model:
  main:
    - spawn: ant
    - join: ant
    - say: The helper is done.
  ant: [[gate: waiting, say: Ants march.]]
steps:
  - turn: Start a helper and wait.
  - wait: { method: item/started, frame: { params: { item: { tool: wait } } } }
  - release: waiting
  - wait: { method: item/completed, thread: ant, item: agentMessage }
  - expect:
      rule: KID-5
      thread: main
      messages:
        - { kind: userMessage }
        - { kind: collabAgentToolCall, status: completed, detail: { receiverThreadIds: [ant] } }
        - { kind: collabAgentToolCall, status: inProgress, detail: { tool: wait } }
  - wait: { method: turn/completed, thread: ant }
  - wait: turn/completed
  - expect:
      rule: [KID-5, KID-2]
      thread: main
      messages: [{}, {}, { kind: collabAgentToolCall, status: completed }, { text: The helper is done. }]
