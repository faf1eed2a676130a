title: A request that names no turn is the same one until it closes, and another after a reconnect
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: &ask { id: 0, method: mcpServer/elicitation/request, params: { threadId: main, turnId: null } }
  - disconnect
  - server: *ask
  - expect: { rule: APR-5, turns: [], approvals: [{ state: pending, turn: null }] }
  - server: { method: serverRequest/resolved, params: { threadId: main, requestId: 0 } }
  - server: *ask
  - expect: { rule: APR-2, approvals: [{ state: resolved }] }
  - disconnect
  - server: *ask
  - expect: { rule: APR-1, approvals: [{ state: resolved }, { state: pending }] }
  - stop: kill
  - server: *ask
  - expect:
      rule: APR-6
      approvals: [{ redrivable: false }, { state: interrupted, redrivable: true }, { state: pending }]
  - server: { id: 0, method: execCommandApproval, params: { conversationId: main, callId: c } }
  - expect:
      rule: [APR-1, APR-7]
      approvals: [{}, {}, { state: interrupted }, { item: c, state: pending }]
      if_accepted: [{ id: 0, result: { decision: approved } }]
