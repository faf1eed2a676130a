title: In a log with no client side, thread/started makes the root
model:
  main:
    - spawn: ant
    - say: I am done.
  ant: [[gate: last, say: Ants march.]]
steps:
  - turn: Start a helper.
  - wait: turn/completed
  - expect: { rule: KID-4, sessions: [main], thread: main, turns: [{ phase: completed }] }
  - release: last
  - wait: { method: turn/completed, thread: ant }
  - expect:
      rule: KID-4
      sessions: [main]
      threads: [{ id: main }, { id: ant, parent: main, phase: completed }]
derive:
  - drop: { reply_to: thread/start }
  - server_only
