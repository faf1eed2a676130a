title: A new server has not loaded the thread, so the next turn needs a resume
model:
  main:
    - say: First reply.
    - [say: Second reply., usage: 25]
steps:
  - turn: One question.
  - wait: turn/completed
  - restart: kill
  - resume: main
  - turn: Another question.
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: completed }, { phase: completed }] }
app:
  rule: REQ-5
  why: A chat goes on in its own thread, which a new server knows only after thread/resume.
