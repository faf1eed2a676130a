title: Another client's lost connection leaves this client's approval pending
transport: ws
model:
  main:
    - exec: touch marker
    - say: It is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - client: other
  - resume: main
  - wait: item/commandExecution/requestApproval
  - disconnect
  - client: main
  - read: main
  - expect: { rule: [APR-4, APR-8], approvals: [{ state: pending }] }
  - expect: { rule: [APR-4, APR-8], client: other, approvals: [{ state: interrupted }] }
  - answer: accept
  - wait: turn/completed
  - expect: { rule: APR-2, approvals: [{ state: resolved, decision: accept }], files: { marker: "" } }
app:
  needs: cards
