title: A compaction that fails never completes, and leaves nothing compacting
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [exec: echo looked, usage: 90000]
    - fail: invalid_prompt
steps:
  - turn: Look and answer.
  - wait: turn/completed
  - expect:
      rule: CMP-2
      threads: [{ phase: failed }]
      turns: [{ phase: failed }]
      kind: contextCompaction
      messages: [{ status: unfinished }]
