title: A declined command does not run, and the turn goes on
model:
  main:
    - exec: touch marker
    - say: I did not make it.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - answer: decline
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: decline }]
      turns: [{ phase: completed }]
      messages: [{}, { kind: commandExecution, status: declined }, { text: I did not make it. }]
      files: { marker: null }
