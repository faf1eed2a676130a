title: A reworded message is the one that completed, and not the one that a retry cut off
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: agentMessage, id: a, text: "" } } }
  - server: { method: item/agentMessage/delta, params: { threadId: main, turnId: u, itemId: a, delta: Here } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: agentMessage, id: b, text: "Here it is. [cited]" } } }
  - server: { method: turn/completed, params: { threadId: main, turn: { id: u, status: completed } } }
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
                - { type: agentMessage, id: item-1, text: Here it is. }
  - expect:
      rule: [MSG-4, MSG-6]
      messages:
        - { text: Here, status: unfinished }
        - { text: "Here it is. [cited]" }
