title: A turn with a fatal error is failed however it ends, and no snapshot says otherwise
model:
  main:
    - fail: invalid_prompt
steps:
  - turn: Answer.
  - wait: turn/completed
  - restart: kill
  - expect: { rule: TURN-3, turns: [{ phase: failed, error: { contains: script } }] }
  - resume: main
  - expect: { rule: [TURN-3, TURN-5], turns: [{ phase: failed }] }
derive:
  - drop: turn/completed
