title: A turn ends when the next one starts or its thread closes, and a late end corrects the guess
synthetic: true
steps:
  - server: { method: thread/started, params: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: v } } }
  - expect: { rule: TURN-8, turns: [{ id: u, phase: canceled }, { id: v, phase: running }] }
  - server: { method: turn/completed, params: { threadId: main, turn: { id: u, status: completed } } }
  - server: { method: thread/closed, params: { threadId: main } }
  - expect: { rule: [TURN-2, TURN-8], turns: [{ phase: completed }, { phase: canceled }] }
