title: A child's child belongs to that child, in the root's session
config: { agents.max_depth: 2 }
model:
  main:
    - spawn: ant
    - say: Root speaks.
  ant:
    - spawn: egg
    - say: Child speaks.
  egg: [[gate: last, say: Grandchild speaks.]]
steps:
  - turn: Delegate twice.
  - wait: turn/completed
  - wait: { method: turn/completed, thread: ant }
  - release: last
  - wait: { method: turn/completed, thread: egg }
  - expect:
      rule: KID-1
      sessions: [main]
      threads: [{ id: main, parent: null }, { id: ant, parent: main }, { id: egg, parent: ant }]
  - expect:
      rule: KID-2
      thread: egg
      kind: agentMessage
      messages: [{ ownerThreadId: egg, text: Grandchild speaks. }]
