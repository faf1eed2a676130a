title: An overloaded request is sent again, and its input stays one row
synthetic: true
steps:
  - send: &start { id: 1, method: turn/start, params: { threadId: main, input: [{ type: text, text: Hello. }] } }
  - server: { id: 1, error: { code: -32001, message: overloaded } }
  - expect:
      rule: WIRE-5
      sends: [{ id: 1, method: turn/start }]
      messages: [{ status: failed, detail: { error: overloaded } }]
  - send: *start
  - expect: { rule: [WIRE-5, MSG-1], messages: [{ status: inProgress, text: Hello. }] }
  - server: { id: 1, error: { code: -32600, message: no } }
  - send: *start
  - expect:
      rule: MSG-5
      sends: [{}]
      messages: [{ status: failed }, { status: inProgress }]
