title: A turn runs, streams its reply and completes
model:
  main:
    - say: Hello from the model.
steps:
  - start: main
  - expect: { rule: TURN-1, threads: [{ id: main, parent: null, phase: idle }], turns: [] }
  - turn: { say: Say hello., reply: later }
  - expect:
      rule: [MSG-1, TURN-6]
      turns: []
      messages: [{ kind: userMessage, status: inProgress, text: Say hello., turn: null }]
  - wait: item/agentMessage/delta
  - expect:
      rule: [TURN-1, MSG-1]
      turns: [{ id: main/1, phase: running }]
      messages:
        - { kind: userMessage, status: completed, text: Say hello., turn: main/1 }
        - { kind: agentMessage, status: inProgress, text: "Hello " }
  - wait: turn/completed
  - expect:
      rule: [TURN-2, MSG-3]
      threads: [{ phase: completed }]
      turns: [{ phase: completed, error: null }]
      messages:
        - { kind: userMessage, status: completed }
        - { kind: agentMessage, status: completed, text: Hello from the model., ownerThreadId: null }
      reason: [malformed, unknownValue, foreignThread]
      degraded: []
check:
  rule: [TURN-2, REQ-1, REQ-2, REQ-3, REQ-4]
  why: A turn ends at turn/completed, and its reply is its agent message.
  reply: Hello from the model.
