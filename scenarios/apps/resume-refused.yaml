title: The thread is gone when a new server is asked for it
model:
  main: [say: First reply.]
steps:
  - turn: One question.
  - wait: turn/completed
  - stop: kill
  - request: { method: thread/delete, params: { threadId: $main } }
  - resume: { reply: error }
  - expect: { rule: WIRE-5, turns: [{ phase: completed }] }
  - turn: { say: Another question., reply: error }
app:
  rule: WIRE-5
  why: A resume can be refused, and must then neither hang nor loop.
  pause: 500
