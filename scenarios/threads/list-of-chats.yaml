title: The list has a chat after its first turn, and once after its second
model:
  main:
    - say: First reply.
    - say: Second reply.
steps:
  - turn: One question.
  - wait: turn/completed
  - expect: { rule: THR-3, turns: [{ phase: completed }] }
  - turn: Another question.
  - wait: turn/completed
app:
  needs: list
  why: The list has each chat that has had a turn, once.
