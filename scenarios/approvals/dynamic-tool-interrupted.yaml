title: A call of the client's own tool is interrupted with its turn
thread:
  dynamicTools:
    - { type: function, name: lookup, description: Looks up., inputSchema: { type: object, properties: {} } }
model:
  main:
    - call: { tool: lookup }
steps:
  - turn: Look it up.
  - wait: item/tool/call
  - interrupt: main
  - wait: turn/completed
  - expect:
      rule: APR-3
      approvals: [{ state: interrupted, decision: null }]
      turns: [{ phase: canceled }]
      if_accepted: []
app:
  rule: [TURN-2, TOOL-2]
  why: The call ends with its turn.
