title: If the server lived, each resume sends the request again, and it stays one row
transport: ws
model:
  main:
    - exec: echo ran | tee -a marker
    - say: The file is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - disconnect
  - expect:
      rule: [APR-4, APR-8, TURN-4]
      approvals: [{ state: interrupted, decision: null, redrivable: false }]
      turns: [{ phase: running }]
      if_accepted: []
  - read: main
  - expect: { rule: APR-5, approvals: [{ state: interrupted }], turns: [{ phase: running }] }
  - resume: main
  - wait: item/commandExecution/requestApproval
  - resume: main
  - wait: item/commandExecution/requestApproval
  - expect: { rule: APR-5, approvals: [{ state: pending }], if_accepted: [{ id: 0 }] }
  - answer: accept
  - wait: turn/completed
  - expect:
      rule: [APR-5, MSG-4, MSG-6]
      approvals: [{ state: resolved, decision: accept }]
      messages: [{ kind: userMessage }, { kind: commandExecution, status: completed }, { kind: agentMessage }]
      files: { marker: "ran\n" }
