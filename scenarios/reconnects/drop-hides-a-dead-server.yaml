title: Where only the drop is known, a snapshot shows that the server died, and id 0 is then another request
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { id: 0, method: item/commandExecution/requestApproval, params: { threadId: main, turnId: u, itemId: a } }
  - disconnect
  - send: { id: 1, method: thread/resume, params: { threadId: main, excludeTurns: true } }
  - server: { id: 1, result: { thread: { id: main, status: { type: idle }, turns: [] } } }
  - expect: { rule: [TURN-3, TURN-4, TURN-8], turns: [{ phase: running }], approvals: [{ redrivable: false }] }
  - send: { id: 2, method: thread/read, params: { threadId: main, includeTurns: true } }
  - server: { id: 2, result: { thread: { id: main, turns: [{ id: u, status: interrupted }] } } }
  - expect: { rule: APR-6, turns: [{ phase: canceled }], approvals: [{ state: interrupted, redrivable: true }] }
  - server: { method: turn/started, params: { threadId: main, turn: { id: v } } }
  - server: { id: 0, method: item/commandExecution/requestApproval, params: { threadId: main, turnId: v, itemId: a } }
  - server: { method: serverRequest/resolved, params: { threadId: main, requestId: 0 } }
  - expect:
      rule: [APR-1, APR-6]
      approvals: [{ turn: u, state: interrupted, redrivable: false }, { turn: v, state: resolved }]
