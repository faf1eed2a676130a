title: Manual compaction cancels the turn that is running
model:
  main:
    - [delta: Half a, gate: never]
    - summary: There was half a reply.
steps:
  - turn: First.
  - wait: item/agentMessage/delta
  - compact: main
  - wait: turn/completed
  - wait: turn/completed
  - expect:
      rule: [CMP-1, TURN-7]
      turns: [{ phase: canceled }, { phase: completed }]
      messages: [{}, { status: unfinished, text: Half a }, { kind: contextCompaction, status: completed }]
