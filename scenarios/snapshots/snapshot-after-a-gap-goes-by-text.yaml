title: After a gap an item is paired by its kind and its text, and never by its position
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: contextCompaction, id: a } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: userMessage, id: b, content: [{ type: text, text: Hello. }] } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: agentMessage, id: c, text: Omitted. } } }
  - disconnect
  - send: { id: 9, method: thread/resume, params: { threadId: main } }
  - server:
      id: 9
      result:
        thread:
          id: main
          turns:
            - id: u
              status: inProgress
              items:
                - { type: userMessage, id: item-1, content: [{ type: text, text: Hello. }] }
                - { type: agentMessage, id: item-2, text: Hello. }
                - { type: commandExecution, id: d, status: inProgress }
  - expect:
      rule: [MSG-4, MSG-6]
      messages:
        - { kind: contextCompaction }
        - { kind: userMessage }
        - { text: Omitted. }
        - { kind: agentMessage, text: Hello. }
        - { item: d, status: inProgress }
