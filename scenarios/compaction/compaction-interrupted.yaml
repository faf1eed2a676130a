title: An interrupt during compaction cancels the turn, and leaves nothing compacting
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [exec: echo looked, usage: 90000]
    - gate: never
steps:
  - turn: Look and answer.
  - wait: { method: item/started, item: contextCompaction }
  - reach: never
  - interrupt: { reply: later }
  - expect: { rule: TURN-1, turns: [{ phase: interrupting }] }
  - wait: turn/completed
  - read: main
  - expect:
      rule: CMP-2
      turns: [{ phase: canceled }]
      kind: contextCompaction
      messages: [{ status: unfinished }]
