title: A command that is declined after a drop need not complete, and its turn ends all the same
transport: ws
model:
  main:
    - exec: touch marker
    - say: It is left alone.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - disconnect
  - resume: main
  - wait: item/commandExecution/requestApproval
  - answer: decline
  - wait: turn/completed
  - expect:
      rule: [APR-5, TURN-2]
      approvals: [{ state: resolved, decision: decline }]
      turns: [{ phase: completed }]
      files: { marker: null }
