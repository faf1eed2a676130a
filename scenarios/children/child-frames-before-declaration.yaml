title: A child's whole turn is held until its parent declares it
model:
  main:
    - spawn: ant
    - say: I am done.
  ant: [[gate: last, say: Ants march.]]
steps:
  - turn: Start a helper.
  - wait: turn/completed
  - release: last
  - wait: { method: item/completed, thread: ant, item: agentMessage }
  - expect:
      rule: KID-4
      threads: [{ id: main }]
      reason: foreignThread
      method: item/agentMessage/delta
      degraded: [{ count: 2 }]
  - wait: { method: turn/completed, thread: ant }
  - expect:
      rule: KID-4
      thread: ant
      turns: [{ phase: completed }]
      messages: [{ kind: userMessage }, { text: Ants march. }]
      reason: foreignThread
      degraded: []
derive:
  - drop: { method: turn/completed }
  - move:
      frame: { method: item/completed, item: collabAgentToolCall }
      after: { method: turn/completed, thread: ant }
app:
  skip: the end of the parent's turn is cut out of it
