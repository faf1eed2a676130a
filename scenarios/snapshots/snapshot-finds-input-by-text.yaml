title: Saved input that has no client id is paired by its text
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: agentMessage, id: a, text: Said. } } }
  - send: { id: 2, method: turn/start, params: { threadId: main, input: [{ type: text, text: More. }] } }
  - disconnect
  - send: { id: 9, method: thread/resume, params: { threadId: main } }
  - server:
      id: 9
      result:
        thread:
          id: main
          turns:
            - id: u
              status: completed
              items:
                - { type: agentMessage, id: item-1, text: Said. }
                - { type: userMessage, id: item-2, content: [{ type: text, text: More. }] }
  - expect:
      rule: [MSG-1, MSG-4]
      messages:
        - { text: Said. }
        - { text: More., turn: u, status: completed }
