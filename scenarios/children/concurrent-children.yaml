title: Three children stream at once while the parent speaks, and all four texts stay whole
model:
  main:
    - spawn: ant
    - spawn: bee
    - spawn: cat
    - [trickle: Parent speaks on., gate: end]
    - say: All three are done.
  ant: [trickle: Ants march home.]
  bee: [trickle: Bees hum along.]
  cat: [trickle: Cats nap often.]
steps:
  - turn: Start three helpers.
  - reach: main
  - interleave: [ant, bee, main, cat, bee, ant, cat, main]
  - expect:
      rule: KID-2
      kind: agentMessage
      messages:
        - { ownerThreadId: ant, status: inProgress, text: "Ants march " }
        - { ownerThreadId: bee, status: inProgress, text: "Bees hum " }
        - { ownerThreadId: null, status: inProgress, text: "Parent speaks " }
        - { ownerThreadId: cat, status: inProgress, text: "Cats nap " }
  - interleave: [cat, ant, main, bee]
  - wait: { method: turn/completed, thread: ant }
  - wait: { method: turn/completed, thread: bee }
  - wait: { method: turn/completed, thread: cat }
  - expect: { rule: KID-3, thread: main, turns: [{ phase: running }] }
  - release: end
  - wait: turn/completed
  - expect:
      rule: [KID-1, KID-2]
      sessions: [main]
      threads:
        - { id: main, parent: null, phase: completed }
        - { id: ant, parent: main, phase: completed }
        - { id: bee, parent: main, phase: completed }
        - { id: cat, parent: main, phase: completed }
      kind: agentMessage
      messages:
        - { ownerThreadId: ant, status: completed, text: Ants march home. }
        - { ownerThreadId: bee, status: completed, text: Bees hum along. }
        - { ownerThreadId: null, status: completed, text: Parent speaks on. }
        - { ownerThreadId: cat, status: completed, text: Cats nap often. }
        - { ownerThreadId: null, status: completed, text: All three are done. }
      reason: foreignThread
      degraded: []
check:
  rule: KID-2
  why: Deltas must be told apart by thread, or the children's words run into the parent's.
  reply: All three are done.
  never: [Ants, Bees, Cats]
