title: Interrupting a child leaves its parent running
model:
  main:
    - spawn: ant
    - gate: never
  ant: [[delta: Ants m, gate: stuck]]
steps:
  - turn: Start a helper.
  - reach: never
  - wait: { method: item/agentMessage/delta, thread: ant }
  - interrupt: ant
  - wait: { method: turn/completed, thread: ant }
  - expect:
      rule: [KID-3, KID-7, TURN-7]
      threads: [{ phase: running }, { phase: canceled }]
      kind: agentMessage
      messages: [{ ownerThreadId: ant, status: unfinished, text: Ants m }]
