title: A child's tokens are its own, and a stranger's name, archiving and plan make no row
synthetic: true
steps:
  - send: { id: 1, method: thread/start, params: {} }
  - server: { id: 1, result: { thread: { id: T } } }
  - server: { method: thread/tokenUsage/updated, params: { threadId: T, tokenUsage: { total: { totalTokens: 10 }, last: { totalTokens: 3 } } } }
  - server: { method: thread/tokenUsage/updated, params: { threadId: K, tokenUsage: { total: { totalTokens: 99 } } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: subAgentActivity, id: a, agentThreadId: K } } }
  - server: { method: thread/tokenUsage/updated, params: { threadId: T, tokenUsage: {} } }
  - server: { method: thread/name/updated, params: { threadId: S, threadName: Theirs } }
  - server: { method: thread/archived, params: { threadId: S } }
  - server: { method: turn/plan/updated, params: { threadId: S, turnId: v, plan: [{ step: Theirs, status: pending }] } }
  - expect:
      rule: [KID-9, KID-4]
      threads: [{ id: T, tokens: 10, name: null, archived: false }, { id: K, tokens: 99 }]
      turns: [{ id: u, plan: [] }]
      degraded: [{ reason: foreignThread }, { reason: foreignThread }, { reason: foreignThread }]
