title: A compaction that finished while the client was away leaves the turn running
transport: ws
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [exec: echo looked, usage: 90000]
    - [gate: summarising, summary: The agent has looked.]
    - [gate: back, say: Here is the answer.]
steps:
  - turn: Look and answer.
  - wait: { method: item/started, item: contextCompaction }
  - disconnect
  - resume: main
  - expect: { rule: CMP-1, turns: [{ phase: compacting }] }
  - disconnect
  - release: summarising
  - reach: back
  - resume: main
  - expect:
      rule: [CMP-1, MSG-4]
      turns: [{ phase: running }]
      kind: contextCompaction
      messages: [{ status: completed }]
  - release: back
  - wait: turn/completed
app:
  needs: messages
