title: The items inside turn/completed give rows to a client that heard of them no other way
synthetic: true
steps:
  - server: { method: thread/started, params: { thread: { id: main } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: agentMessage, id: a, text: Same. } } }
  - server:
      method: turn/completed
      params:
        threadId: main
        turn: { id: u, status: completed, items: [{ type: agentMessage, id: b, text: Same. }, { type: hologram, id: h }] }
  - expect:
      rule: [MSG-4, UNK-3]
      messages: [{ item: a }, { item: b, text: Same., status: completed }, { kind: hologram }]
      degraded: [{ reason: unknownValue, value: hologram }]
