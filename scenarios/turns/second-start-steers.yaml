title: A turn/start during a turn steers it, and the id that 0.142.5 returns never becomes a turn
model:
  main:
    - exec: touch marker
    - say: Going right.
steps:
  - turn: { say: Go left., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - turn: No, go right.
  - expect:
      rule: TURN-6
      turns: [{ id: main/1, phase: running }]
      kind: userMessage
      messages: [{ turn: main/1 }, { turn: main/1, status: inProgress }]
  - answer: accept
  - wait: turn/completed
  - expect:
      rule: TURN-6
      turns: [{ phase: completed }]
      kind: userMessage
      messages: [{}, { turn: main/1, status: completed }]
