title: The user queues a message during a turn that has more to do
model:
  main:
    - [delta: "First ", gate: queued, say: reply., exec: echo still working]
    - say: The first turn ends here.
    - say: Second reply.
steps:
  - turn: One question.
  - wait: item/agentMessage/delta
  - expect: { rule: THR-7, turns: [{ phase: running }] }
  - release: queued
  - wait: turn/completed
  - turn: The queued question.
  - wait: turn/completed
app:
  queued: The queued question.
  why: A queued message starts a turn of its own, once the running one has completed.
