title: After a reload, listing a parent's threads finds the children that its snapshot may omit
model:
  main:
    - spawn: ant
    - say: I am done.
  ant: [[gate: last, say: Ants march.]]
steps:
  - turn: Start a helper.
  - wait: turn/completed
  - release: last
  - wait: { method: turn/completed, thread: ant }
  - stop: eof
  - client: fresh
  - resume: main
  - request: { method: thread/list, params: { parentThreadId: $main } }
  - expect: { rule: KID-1, threads: [{ id: main }, { id: ant, parent: main }] }
  - read: ant
  - expect:
      rule: KID-2
      sessions: [main]
      kind: agentMessage
      thread: ant
      messages: [{ ownerThreadId: ant, text: Ants march. }]
