title: Input that is promised a turn which never starts is not left waiting
synthetic: true
steps:
  - send: { id: 1, method: turn/start, params: { threadId: main, input: [{ type: text, text: One. }] } }
  - send: { id: 2, method: turn/start, params: { threadId: main, input: [{ type: text, text: Two. }] } }
  - send: { id: 3, method: turn/start, params: { threadId: main, input: [{ type: text, text: Three. }] } }
  - send: { id: 4, method: turn/start, params: { threadId: main, input: [{ type: text, text: Four. }] } }
  - server: { id: 1, result: { turn: { id: broken } } }
  - server: { id: 2, result: { turn: { id: u } } }
  - server: { id: 3, result: { turn: { id: phantom } } }
  - server: { method: error, params: { threadId: main, turnId: broken, willRetry: false, error: { message: Bad. } } }
  - expect:
      rule: [TURN-6, MSG-5]
      turns: []
      messages: [{ status: undelivered }, { status: inProgress }, { status: inProgress }, {}]
  - server: { method: turn/started, params: { threadId: main, turn: { id: u } } }
  - expect: { rule: TURN-6, messages: [{ turn: null }, { turn: u }, { turn: u }, { turn: null }] }
  - stop: kill
  - expect:
      rule: [MSG-5, TURN-8]
      messages: [{ status: undelivered }, { status: undelivered }, { status: undelivered }, { status: undelivered }]
