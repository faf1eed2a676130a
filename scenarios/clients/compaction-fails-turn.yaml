title: A compaction in mid-turn fails, and the turn with it
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [exec: echo looked, usage: 90000]
    - fail: invalid_prompt
steps:
  - turn: Look and answer.
  - wait: turn/completed
check:
  rule: CMP-2
  why: A compaction that fails never completes, so nothing may wait for it.
  status: [failed, error, interrupted]
