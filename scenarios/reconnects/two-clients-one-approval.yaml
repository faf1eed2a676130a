title: Both clients are asked, and the one that did not answer never learns the decision
transport: ws
model:
  main:
    - [gate: joined, exec: touch marker]
    - say: It is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - reach: joined
  - client: other
  - resume: main
  - release: joined
  - wait: item/commandExecution/requestApproval
  - answer: accept
  - wait: turn/completed
  - expect: { rule: APR-2, approvals: [{ state: resolved, decision: accept }] }
  - client: main
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: null }]
      if_accepted: []
      files: { marker: "" }
app:
  needs: cards
