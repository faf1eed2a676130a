title: Input that is sent again under its client id, after it was lost, is still one message
synthetic: true
steps:
  - send: { id: 1, method: turn/start, params: { threadId: main, clientUserMessageId: c, input: [{ type: text, text: Hello. }] } }
  - server: { id: 1, result: { turn: { id: u } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: plan, id: p, text: Plan. } } }
  - server: { method: turn/completed, params: { threadId: main, turn: { id: u, status: interrupted } } }
  - expect: { rule: MSG-5, messages: [{ status: undelivered, turn: u }, { kind: plan }] }
  - send: { id: 2, method: turn/start, params: { threadId: main, clientUserMessageId: c, input: [{ type: text, text: Hello. }] } }
  - expect: { rule: [MSG-1, MSG-2], messages: [{ kind: plan }, { status: inProgress, turn: null }] }
  - server: { id: 2, error: { code: -32600, message: no } }
  - send: { id: 3, method: turn/start, params: { threadId: main, clientUserMessageId: c, input: [{ type: text, text: Other. }] } }
  - expect:
      rule: MSG-5
      messages: [{}, { status: failed, text: Hello. }, { status: inProgress, text: Other. }]
  - server:
      method: item/completed
      params: { threadId: main, turnId: v, item: { type: userMessage, id: i, clientId: c, content: [{ text: Other. }] } }
  - expect: { rule: MSG-1, messages: [{}, { status: failed }, { status: completed, turn: v }] }
