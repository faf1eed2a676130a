title: Sending lost input again leaves its old turn, and other input that waits, as they were
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: agentMessage, id: a, text: Said. } } }
  - send: { id: 2, method: turn/start, params: { threadId: main, clientUserMessageId: lost, input: [{ type: text, text: Lost. }] } }
  - server: { id: 2, result: { turn: { id: u } } }
  - server: { method: turn/completed, params: { threadId: main, turn: { id: u, status: interrupted } } }
  - send: { id: 3, method: turn/start, params: { threadId: main, clientUserMessageId: other, input: [{ type: text, text: Other. }] } }
  - send: { id: 4, method: turn/start, params: { threadId: main, clientUserMessageId: lost, input: [{ type: text, text: Lost. }] } }
  - server: { id: 3, result: { turn: { id: v } } }
  - server: { id: 4, result: { turn: { id: v } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: v } } }
  - server: { method: item/completed, params: { threadId: main, turnId: v, item: { type: userMessage, id: b, clientId: other, content: [{ type: text, text: Other. }] } } }
  - server: { method: item/completed, params: { threadId: main, turnId: v, item: { type: userMessage, id: c, clientId: lost, content: [{ type: text, text: Lost. }] } } }
  - send: { id: 9, method: thread/resume, params: { threadId: main } }
  - server:
      id: 9
      result:
        thread:
          id: main
          turns:
            - id: u
              status: interrupted
              items:
                - { type: agentMessage, id: item-1, text: Said. }
  - expect:
      rule: [MSG-1, MSG-4]
      messages:
        - { text: Said. }
        - { text: Other., status: completed }
        - { text: Lost., turn: v, status: completed }
