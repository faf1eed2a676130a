title: A missed message takes no row that is another message's, though their texts would fit
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: agentMessage, id: a, text: "" } } }
  - server: { method: item/agentMessage/delta, params: { threadId: main, turnId: u, itemId: a, delta: Go } }
  - disconnect
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: agentMessage, id: c, text: Seen. } } }
  - server: { method: item/agentMessage/delta, params: { threadId: main, turnId: u, itemId: d, delta: home. } }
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
                - { type: agentMessage, id: item-1, text: Go on. }
                - { type: agentMessage, id: item-2, text: Go home. }
                - { type: agentMessage, id: item-3, text: Seen. }
  - expect:
      rule: MSG-4
      messages:
        - { item: a, text: Go on. }
        - { item: null, text: Go home. }
        - { item: c }
        - { item: d, text: home., status: inProgress }
