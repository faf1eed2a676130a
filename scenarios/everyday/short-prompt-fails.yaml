title: A turn fails, and its prompt is a word of the error's message
model:
  main: [cut]
steps:
  - turn: stream
  - wait: { method: error, frame: { params: { error: { message: { contains: stream } } } } }
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: failed }] }
