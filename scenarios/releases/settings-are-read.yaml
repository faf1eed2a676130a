title: A client reads its settings and lists, and runs a turn
model:
  main: [say: All is set up.]
steps:
  - request: account/read
  - request: model/list
  - request: config/read
  - request: skills/list
  - turn: Are we set up?
  - wait: turn/completed
  - request: thread/list
  - expect: { rule: TURN-2, turns: [{ phase: completed }] }
app:
  skip: it is the start of the cases about each response, and is a plain turn by itself
