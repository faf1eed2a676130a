title: Input that is given up with one turn comes back when the turn that it was promised starts
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - send: { id: 2, method: turn/start, params: { threadId: main, input: [{ type: text, text: Next. }] } }
  - server: { id: 2, result: { turn: { id: v } } }
  - server: { method: turn/completed, params: { threadId: main, turn: { id: u, status: completed } } }
  - expect: { rule: MSG-5, messages: [{ status: undelivered, turn: u }] }
  - server: { method: turn/started, params: { threadId: main, turn: { id: v } } }
  - expect: { rule: TURN-6, messages: [{ status: inProgress, turn: v }] }
  # Codex may reword the input; with no client id, the echo is still the oldest that waits.
  - server:
      method: item/completed
      params: { threadId: main, turnId: v, item: { type: userMessage, id: i, content: [{ text: "Next!" }] } }
  - expect: { rule: MSG-1, messages: [{ status: completed, turn: v, text: "Next!" }] }
  - send: { id: 3, method: turn/steer, params: { threadId: main, input: [{ type: text, text: Late. }] } }
  - server: { method: turn/completed, params: { threadId: main, turn: { id: v, status: completed } } }
  - expect: { rule: TURN-6, messages: [{}, { status: inProgress, turn: null }] }
  - server: { id: 3, result: { turnId: v } }
  - expect: { rule: MSG-5, messages: [{}, { status: undelivered, turn: v }] }
  - server:
      method: item/completed
      params: { threadId: main, turnId: v, item: { type: userMessage, id: j, content: [{ text: Late. }] } }
  - expect: { rule: TURN-7, messages: [{}, { status: completed, turn: v }] }
