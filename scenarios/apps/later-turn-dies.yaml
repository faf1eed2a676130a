title: The server dies in a second turn, and while a child is speaking
model:
  main:
    - say: First reply.
    - spawn: ant
    - gate: never
  ant: [[delta: Ants m, gate: stuck]]
steps:
  - turn: One question.
  - wait: turn/completed
  - turn: Start a helper.
  - reach: never
  - wait: { method: item/agentMessage/delta, thread: ant }
  - stop: kill
  - expect: { rule: TURN-4, threads: [{ phase: canceled }, { phase: canceled }] }
