title: An interrupt keeps the partial text, and the next turn runs as usual
model:
  main:
    - [delta: Half a thou, gate: never]
    - say: A whole thought.
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - interrupt: { reply: later }
  - expect: { rule: TURN-1, threads: [{ phase: interrupting }] }
  - wait: turn/completed
  - turn: Try again.
  - wait: turn/completed
  - expect:
      rule: [TURN-2, TURN-7]
      turns: [{ phase: canceled }, { phase: completed }]
      messages: [{}, { status: unfinished, text: Half a thou }, {}, { status: completed }]
