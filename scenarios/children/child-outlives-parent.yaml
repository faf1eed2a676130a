title: A child speaks after its parent's turn has ended
model:
  main:
    - spawn: ant
    - say: I am done.
  ant: [trickle: Still here.]
steps:
  - turn: Start a helper.
  - wait: turn/completed
  - interleave: [ant]
  - expect:
      rule: KID-6
      threads: [{ id: main, phase: completed }, { id: ant, phase: running }]
      kind: agentMessage
      messages: [{ text: I am done. }, { ownerThreadId: ant, status: inProgress, text: "Still " }]
  - release: ant
  - wait: { method: turn/completed, thread: ant }
  - expect: { rule: [KID-3, KID-7], threads: [{ phase: completed }, { phase: completed }] }
