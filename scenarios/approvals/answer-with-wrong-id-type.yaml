title: The string "0" does not answer request 0
model:
  main:
    - exec: touch marker
    - say: I did not make it.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: { method: item/commandExecution/requestApproval, frame: { id: 0 } }
  - send: { id: "0", result: { decision: accept } }
  - request: thread/loaded/list
  - expect:
      rule: APR-7
      approvals: [{ state: pending, decision: null }]
      if_accepted: [{ id: 0 }]
  - answer: decline
  - wait: turn/completed
  - expect: { rule: APR-7, approvals: [{ state: resolved, decision: decline }], files: { marker: null } }
