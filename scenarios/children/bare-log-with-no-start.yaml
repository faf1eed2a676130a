title: In a log with no client side, a thread that is undeclared at the end is a root
synthetic: true
steps:
  - server: { method: thread/started, params: { thread: { id: kid, parentThreadId: main } } }
  - server: { method: turn/started, params: { threadId: kid, turn: { id: v } } }
  - server:
      method: item/completed
      params: { threadId: main, turnId: u, item: { type: subAgentActivity, id: x, agentThreadId: kid } }
  - server: { id: 7, result: { thread: { id: resumed, turns: [{ id: w, status: completed }] } } }
  - server: { id: 8, result: {} }
  - expect:
      rule: KID-4
      sessions: [resumed, main]
      threads: [{ phase: completed }, { id: main }, { id: kid, parent: main, phase: running }]
      degraded: []
