title: The second turn is stopped, after a first that completed
model:
  main:
    - say: First reply.
    - [delta: Half a thou, gate: never]
steps:
  - turn: One question.
  - wait: turn/completed
  - turn: Think aloud.
  - wait: { method: item/agentMessage/delta, frame: { params: { delta: Half a thou } } }
  - interrupt: main
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: completed }, { phase: canceled }] }
