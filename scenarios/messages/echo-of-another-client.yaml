title: An echo takes the input that it matches, and leaves input that cannot be its own
synthetic: true
steps:
  - send: { id: 1, method: turn/start, params: { threadId: main, clientUserMessageId: c, input: [{ text: Mine. }] } }
  - send: { id: 2, method: turn/start, params: { threadId: main, input: [{ text: First. }] } }
  - send: { id: 3, method: turn/start, params: { threadId: main, input: [{ text: Second. }, { type: image }, { text: More. }] } }
  - server:
      method: item/completed
      params: { threadId: main, turnId: u, item: { type: userMessage, id: a, clientId: theirs, content: [{ text: Mine. }] } }
  - server:
      method: item/completed
      params: { threadId: main, turnId: u, item: { type: userMessage, id: b, content: [{ text: Second. }, { text: More. }] } }
  - expect:
      rule: MSG-1
      messages:
        - { clientId: c, status: inProgress }
        - { text: First., status: inProgress }
        - { text: "Second.\nMore.", status: completed, item: b }
        - { clientId: theirs, status: completed }
