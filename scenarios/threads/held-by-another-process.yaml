title: The user opens a thread that another live process has
needs: { behaviour: locks-threads }
model:
  main: [say: First reply.]
steps:
  - client: other
  - turn: One question.
  - wait: turn/completed
  - client: main
  - resume: { reply: error }
  - turn: { say: Another question., reply: error }
  - expect: { rule: THR-1, turns: [], messages: [{ status: failed }] }
app:
  why: Codex refuses the resume, and the app must then neither hang nor loop.
