title: Only its own item ends a compaction, even if that item ends as another type
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: commandExecution, id: a } } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: contextCompaction, id: b } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: commandExecution, id: a } } }
  - expect:
      rule: CMP-1
      turns: [{ phase: compacting }]
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: futureCompaction, id: b } } }
  - expect:
      rule: [CMP-1, UNK-3]
      turns: [{ phase: running }]
