title: Nothing more comes in a compaction
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [exec: echo looked, usage: 90000]
    - gate: never
steps:
  - turn: Look and answer.
  - wait: { method: item/started, item: contextCompaction }
  - reach: never
check:
  rule: TURN-10
  why: A server can stop answering and stay alive, so only a deadline ends the wait.
  status: [error, failed, interrupted]
  needs: deadline
