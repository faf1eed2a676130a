title: A drop leaves an approval that may return, and the server's death then makes it final
transport: ws
model:
  main:
    - exec: touch marker
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - disconnect
  - expect: { rule: [TURN-4, TURN-8], turns: [{ phase: running }], approvals: [{ redrivable: false }] }
  - stop: kill
  - expect:
      rule: [TURN-4, TURN-8, APR-6]
      turns: [{ phase: canceled }]
      approvals: [{ state: interrupted, redrivable: true }]
