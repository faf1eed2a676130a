title: A turn completes with one of its messages left open
model:
  main:
    - [say: Here is the answer., delta: And one more th]
steps:
  - turn: Answer.
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: completed }] }
check:
  rule: TURN-2
  why: turn/completed ends the turn, though an item of it never completes.
  reply: Here is the answer.
