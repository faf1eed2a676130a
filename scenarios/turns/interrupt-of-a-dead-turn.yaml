title: An interrupt that is sent for a turn which died with its server does not revive it
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - stop: kill
  - send: { id: 1, method: turn/interrupt, params: { threadId: main, turnId: u } }
  - expect:
      rule: [TURN-1, TURN-4, TURN-8]
      turns: [{ phase: canceled }]
