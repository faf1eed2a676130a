title: Input that was given up for lost is found again by its own client id, and by no other
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - send: { id: 2, method: turn/start, params: { threadId: main, clientUserMessageId: mine, input: [{ type: text, text: Mine. }] } }
  - stop: kill
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: userMessage, id: a, clientId: theirs, content: [{ type: text, text: Theirs. }] } } }
  - expect:
      rule: MSG-5
      messages:
        - { text: Mine., status: undelivered }
        - { text: Theirs. }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: userMessage, id: b, clientId: mine, content: [{ type: text, text: Mine. }] } } }
  - expect:
      rule: MSG-1
      messages:
        - { text: Mine., status: completed }
        - { text: Theirs. }
