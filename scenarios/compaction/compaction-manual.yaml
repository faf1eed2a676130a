title: Manual compaction is a turn of its own, and the response is not its end
model:
  main:
    - say: A reply.
    - [gate: summarising, summary: There was a reply.]
steps:
  - turn: First.
  - wait: turn/completed
  - compact: main
  - wait: { method: item/started, item: contextCompaction }
  - expect: { rule: CMP-2, turns: [{ phase: completed }, { phase: compacting }] }
  - release: summarising
  - wait: turn/completed
  - expect:
      rule: CMP-1
      turns: [{ phase: completed }, { phase: completed }]
      messages: [{ text: First. }, { text: A reply. }, { kind: contextCompaction, status: completed }]
