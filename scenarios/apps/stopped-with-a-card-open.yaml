title: Another client interrupts a turn that waits for an approval, and the next turn asks again
transport: ws
model:
  main:
    - exec: touch marker
    - exec: touch marker
    - say: It is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - expect: { rule: APR-9, approvals: [{ state: pending }] }
  - client: other
  - resume: main
  - interrupt: main
  - client: main
  - wait: turn/completed
  - wait: serverRequest/resolved
  - turn: { say: Try again., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - answer: accept
  - wait: turn/completed
  - expect: { rule: APR-9, turns: [{ phase: canceled }, { phase: completed }], files: { marker: "" } }
app:
  needs: cards
