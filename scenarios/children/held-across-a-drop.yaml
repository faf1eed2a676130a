title: A request that was held when its connection dropped is not pending when its thread is declared
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { id: 0, method: item/tool/call, params: { threadId: a, turnId: v, callId: answered } }
  - send: { id: 0, result: { success: true } }
  - server: { id: 1, method: item/tool/call, params: { threadId: a, turnId: v, callId: open } }
  - disconnect
  - server: { method: thread/started, params: { thread: { id: a, parentThreadId: main } } }
  - expect:
      rule: [KID-4, APR-4, APR-8]
      turns: [{ phase: running }]
      approvals: [{ state: resolved }, { state: interrupted, redrivable: false }]
      if_accepted: []
  - server: { id: 2, method: item/tool/call, params: { threadId: b, turnId: w, callId: dead } }
  - stop: kill
  - server: { method: thread/started, params: { thread: { id: b, parentThreadId: main } } }
  - expect: { rule: [KID-4, APR-6], thread: b, turns: [{ phase: canceled }], approvals: [{ redrivable: true }] }
