title: Input with no response before a drop is found in the snapshot, or is undelivered
synthetic: true
steps:
  - send: { id: 1, method: thread/resume, params: { threadId: main } }
  - server:
      id: 1
      result: { thread: { id: main, turns: [{ id: u, status: completed, items: [] }] } }
  - send: { id: 2, method: turn/start, params: { threadId: main, input: [{ text: Again. }] } }
  - send: { id: 3, method: turn/start, params: { threadId: main, input: [{ text: Lost. }] } }
  - disconnect
  - expect: { rule: MSG-5, messages: [{ status: inProgress }, { status: inProgress }] }
  - send: { id: 1, method: thread/resume, params: { threadId: main } }
  - server:
      id: 1
      result:
        thread:
          id: main
          status: { type: idle }
          turns:
            - { id: u, status: completed, items: [{ type: userMessage, id: item-1, content: [{ text: Again. }] }] }
            - { id: v, status: completed, items: [{ type: userMessage, id: item-2, content: [{ text: Again. }] }] }
  - expect:
      rule: [MSG-4, MSG-5]
      messages:
        - { turn: u, text: Again., order: 2 }
        - { turn: v, text: Again., status: completed, order: 0 }
        - { turn: null, text: Lost., status: undelivered }
  - server: { method: turn/started, params: { threadId: main, turn: { id: w } } }
  - send: { id: 2, method: turn/steer, params: { threadId: main, input: [{ text: Steer. }] } }
  - disconnect
  - send: { id: 1, method: thread/read, params: { threadId: main } }
  - server: { id: 1, result: { thread: { id: main, status: { type: idle }, turns: [] } } }
  - expect: { rule: TURN-6, messages: [{}, {}, {}, { turn: w, status: inProgress }] }
  - send: { id: 2, method: thread/read, params: { threadId: main, includeTurns: true } }
  - server: { id: 2, result: { thread: { id: main, status: { type: notLoaded }, turns: [] } } }
  - expect:
      rule: [TURN-5, MSG-5]
      turns: [{}, {}, { id: w, phase: canceled }]
      messages: [{}, {}, {}, { status: undelivered }]
