title: The first declaration gives a thread its parent, and no later one moves it
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { method: thread/started, params: { thread: { id: stranger } } }
  - server: { id: 1, result: { thread: { id: main } } }
  - server:
      method: item/completed
      params: { threadId: b, turnId: w, item: { type: subAgentActivity, id: z, agentThreadId: main } }
  - server:
      method: item/completed
      params: { threadId: a, turnId: v, item: { type: subAgentActivity, id: y, agentThreadId: b } }
  - server:
      method: item/started
      params: { threadId: main, turnId: u, item: { type: collabAgentToolCall, id: w, tool: wait, receiverThreadIds: [a] } }
  - expect: { rule: KID-1, threads: [{ id: main }] }
  - server:
      method: item/started
      params: { threadId: main, turnId: u, item: { type: collabAgentToolCall, id: x, tool: spawnAgent, receiverThreadIds: [a] } }
  - server:
      method: item/completed
      params: { threadId: main, turnId: u, item: { type: subAgentActivity, id: y, agentThreadId: b } }
  - server: { method: thread/started, params: { thread: { id: c, parentThreadId: b } } }
  - send: { id: 2, method: thread/read, params: { threadId: stranger } }
  - server: { id: 2, result: { thread: { id: stranger } } }
  - send: { id: 3, method: review/start, params: { threadId: main, delivery: detached } }
  - server: { id: 3, result: { reviewThreadId: detached } }
  - expect:
      rule: [KID-1, KID-4]
      sessions: [main, detached]
      threads: [{ id: main, parent: null }, { id: a, parent: main }, { id: b, parent: a }, { id: c, parent: b }, {}]
      degraded: []
