title: Nothing more comes after a message
model:
  main:
    - [say: I will look into it., gate: never]
steps:
  - turn: Look into it.
  - wait: { method: item/completed, item: agentMessage }
check:
  rule: TURN-10
  why: A server can stop answering and stay alive, so only a deadline ends the wait.
  status: [error, failed, interrupted]
  needs: deadline
