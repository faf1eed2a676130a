title: A row whose stream had holes is finished by the snapshot's text, and an abandoned one is not
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: item/agentMessage/delta, params: { threadId: main, turnId: u, itemId: a, delta: middle } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: agentMessage, id: b, text: "Head " } } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: agentMessage, id: c, text: "Head " } } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: agentMessage, id: x, text: Other } } }
  - disconnect
  - server: { method: item/agentMessage/delta, params: { threadId: main, turnId: u, itemId: c, delta: tail } }
  - disconnect
  - send: { id: 1, method: thread/resume, params: { threadId: main } }
  - server: { method: item/agentMessage/delta, params: { threadId: main, turnId: u, itemId: d, delta: end. } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: agentMessage, id: e, text: Whole. } } }
  - server:
      id: 1
      result:
        thread:
          id: main
          turns:
            - id: u
              status: completed
              items:
                - { type: agentMessage, id: item-1, text: The middle of it. }
                - { type: agentMessage, id: item-2, text: Head hole tail. }
                - { type: agentMessage, id: item-3, text: The end. }
                - { type: agentMessage, id: item-4, text: Whole. }
  - expect:
      rule: [MSG-4, MSG-6]
      messages:
        - { item: a, status: completed, text: The middle of it. }
        - { item: b, status: unfinished }
        - { item: c, status: completed, text: Head hole tail. }
        - { item: x, status: unfinished }
        - { item: d, status: completed, text: The end. }
        - { item: e, status: completed }
