title: An error reply closes the approval and fails the command
model:
  main:
    - exec: touch marker
    - say: That did not work.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - send: { id: 0, error: { code: -32601, message: not handled } }
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: error }]
      messages: [{}, { kind: commandExecution, status: failed }, {}]
      files: { marker: null }
