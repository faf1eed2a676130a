title: The user queues two messages during one turn
model:
  main:
    - [delta: "First ", gate: queued, say: reply.]
    - say: Second reply.
    - say: Third reply.
steps:
  - turn: One question.
  - wait: item/agentMessage/delta
  - expect: { rule: THR-7, turns: [{ phase: running }] }
  - release: queued
  - wait: turn/completed
  - turn: Queued first.
  - wait: turn/completed
  - turn: Queued second.
  - wait: turn/completed
app:
  queued: [Queued first., Queued second.]
  why: Queued messages run in the order in which they were typed, and none is lost.
