title: An outcome that was seen live stands, whatever a snapshot says
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: agentMessage, id: a, text: Said. } } }
  - server: { method: turn/completed, params: { threadId: main, turn: { id: u, status: interrupted } } }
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
  - expect:
      rule: TURN-5
      turns: [{ phase: canceled }]
