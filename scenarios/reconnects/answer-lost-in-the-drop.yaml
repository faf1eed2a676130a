title: A request that is sent again was never answered, whatever the client sent before the drop
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: &command { id: 0, method: item/commandExecution/requestApproval, params: { threadId: main, turnId: u, itemId: a } }
  - server: &tool { id: 1, method: item/tool/call, params: { threadId: main, turnId: u, callId: b } }
  - server: { id: 2, method: item/fileChange/requestApproval, params: { threadId: main, turnId: u, itemId: c } }
  - send: { id: 0, result: { decision: accept } }
  - send: { id: 1, result: { success: true } }
  - send: { id: 2, method: turn/interrupt, params: { threadId: main, turnId: u } }
  - server: *command
  - expect: { rule: APR-7, if_accepted: [{ id: 2 }] }
  - disconnect
  - expect:
      rule: [APR-4, APR-8]
      turns: [{ phase: interrupting }]
      approvals: [{ state: interrupted }, { state: resolved }, { state: interrupted }]
  - send: { id: 1, method: thread/resume, params: { threadId: main } }
  - server: { id: 1, result: { thread: { id: main, status: { type: active }, turns: [{ id: u, status: inProgress }] } } }
  - server: *command
  - server: *tool
  - server: { method: serverRequest/resolved, params: { threadId: main, requestId: 2 } }
  - expect:
      rule: [APR-5, APR-2, TURN-1]
      turns: [{ phase: running }]
      approvals: [{ state: pending, decision: null }, { state: pending, decision: null }, { state: resolved }]
      if_accepted: [{ id: 0 }, { id: 1 }]
  - server: { method: turn/completed, params: { threadId: main, turn: { id: u, status: interrupted } } }
  - server: *command
  - server: { id: 3, method: item/fileChange/requestApproval, params: { threadId: main, turnId: u, itemId: d } }
  - expect:
      rule: APR-3
      approvals: [{ state: interrupted, redrivable: false }, { state: interrupted }, { state: resolved }, { state: interrupted }]
