title: Canceling a command also interrupts its turn
model:
  main:
    - exec: touch marker
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - answer: cancel
  - wait: serverRequest/resolved
  - wait: { method: item/completed, item: commandExecution }
  - wait: turn/completed
  - expect:
      rule: [APR-2, TURN-2]
      approvals: [{ state: resolved, decision: cancel, redrivable: false }]
      turns: [{ phase: canceled }]
      messages: [{}, { kind: commandExecution, status: declined }]
      files: { marker: null }
app:
  rule: [TURN-2, APR-9]
  why: A stop at a card ends the turn, and takes the card down.
