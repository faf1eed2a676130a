title: The user takes longer than the deadline to answer a card
model:
  main:
    - exec: touch marker
    - say: It is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - expect: { rule: TURN-10, approvals: [{ state: pending }] }
  - answer: accept
  - wait: turn/completed
app:
  rule: TURN-10
  why: While a card is open it is the user who is silent, and not the server.
  needs: cards
  pause: 6000
