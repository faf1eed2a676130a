title: Missed items go where the gap was, among rows that the snapshot omits and rows that came later
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: agentMessage, id: a, text: Seen. } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: commandExecution, id: b } } }
  - disconnect
  - send: { id: 1, method: thread/resume, params: { threadId: main } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: agentMessage, id: d, text: "" } } }
  - server:
      id: 1
      result:
        thread:
          id: main
          turns:
            - id: u
              status: inProgress
              items: [{ type: agentMessage, id: item-1, text: Seen. }, { type: agentMessage, id: item-2, text: Missed. }]
  - expect:
      rule: [MSG-4, MSG-6, MSG-2]
      messages: [{ text: Seen. }, { kind: commandExecution }, { text: Missed., item: null }, { item: d, status: inProgress }]
