title: A turn fails with values that nobody knows, and the next turn runs as usual
model:
  main:
    - fail: invalid_prompt
    - say: This one works.
steps:
  - turn: Answer.
  - wait: turn/completed
  - turn: Try again.
  - wait: turn/completed
  - expect: { rule: UNK-3, turns: [{ phase: failed }, { phase: completed }] }
derive:
  - edit: { at: error, set: { /params/error/codexErrorInfo: { moonPhaseWrong: { phase: 3 } } } }
  - edit: { at: { method: turn/completed, nth: 1 }, set: { /params/turn/error/codexErrorInfo: { moonPhaseWrong: { phase: 3 } } } }
