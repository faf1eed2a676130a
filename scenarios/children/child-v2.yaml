title: In the second child protocol, an activity item is the only link to the child
config: { features.multi_agent_v2: true }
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
  - when:
      needs: { behaviour: reports-child-end }
      steps:
        - wait: { method: item/completed, frame: { params: { item: { kind: completed } } } }
        - expect:
            rule: TURN-7
            thread: main
            turns: [{ phase: completed }]
            kind: subAgentActivity
            messages: [{ detail: { kind: started } }, { status: completed, detail: { kind: completed } }]
  - expect:
      rule: [KID-1, KID-2]
      threads: [{ id: main, phase: completed }, { id: ant, parent: main, phase: completed }]
      kind: agentMessage
      messages: [{ ownerThreadId: null, text: I am done. }, { ownerThreadId: ant, text: Ants march. }]
check:
  rule: KID-3
  why: A subAgentActivity item is no reply, and the parent's turn ends without waiting for its child's.
  reply: I am done.
