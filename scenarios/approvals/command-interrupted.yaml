title: An interrupt ends the turn first, and the resolved that trails it changes nothing
model:
  main:
    - exec: touch marker
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - interrupt: { reply: later }
  - expect: { rule: TURN-1, turns: [{ phase: interrupting }], approvals: [{ state: pending }] }
  - wait: turn/completed
  - wait: serverRequest/resolved
  - expect:
      rule: APR-3
      turns: [{ phase: canceled }]
      approvals: [{ state: interrupted, decision: null, redrivable: false }]
      if_accepted: []
