title: A call of the client's own tool closes on the answer, since no resolved follows
thread:
  dynamicTools:
    - { type: function, name: lookup, description: Looks up., inputSchema: { type: object, properties: {} } }
model:
  main:
    - call: { tool: lookup }
    - say: It is 42.
steps:
  - turn: Look it up.
  - wait: item/tool/call
  - expect:
      rule: [APR-1, APR-7]
      approvals: [{ method: item/tool/call, state: pending, item: call_main_1_1 }]
      if_accepted: [{ id: 0, result: { success: true, contentItems: [] } }]
  - answer: { result: { success: true, contentItems: [{ type: inputText, text: "42" }] } }
  - expect: { rule: APR-2, approvals: [{ state: resolved, decision: answered }] }
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved }]
      messages: [{}, { kind: dynamicToolCall, status: completed }, { text: It is 42. }]
app:
  rule: UNK-2
  why: Codex waits for the answer to a call, also if the app has no such tool.
