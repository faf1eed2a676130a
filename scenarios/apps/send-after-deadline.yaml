title: The model stalls until the app gives up, and the user sends again
model:
  main:
    - [think: This is hard., gate: stalled]
    - say: Here is an easier answer.
steps:
  - turn: Answer something hard.
  - wait: { method: item/completed, item: reasoning }
  - turn: Answer something easy.
  - release: stalled
  - wait: { method: turn/completed, frame: { params: { turn: { status: completed } } } }
app:
  rule: TURN-11
  why: Codex still runs the turn that the app has given up on, so the next prompt joins that turn unless the app has stopped it.
  sends_again: after_deadline
