title: A turn has several token updates, a child has its own, and a resume sends one more
model:
  main:
    - [spawn: ant, usage: 100]
    - [say: I am done., usage: 300]
  ant: [[gate: last, say: Ants march., usage: 7000]]
steps:
  - turn: Start a helper.
  - wait: turn/completed
  - release: last
  - wait: { method: turn/completed, thread: ant }
  - restart: kill
  - resume: main
  - wait: { method: thread/tokenUsage/updated, frame: { params: { tokenUsage: { total: { totalTokens: 400 } } } } }
  - expect: { rule: TURN-2, thread: main, turns: [{ phase: completed }] }
app:
  rule: TOK-1
  why: Each update has the thread's whole total, so nothing is to be added up.
  needs: tokens
