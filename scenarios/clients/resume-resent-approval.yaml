title: A client resumes a thread whose turn waits for an approval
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
  - answer: accept
  - wait: turn/completed
  - client: main
  - wait: turn/completed
check:
  rule: APR-5
  why: A resume sends the open request again, and the turn waits until it is answered.
  reply: It is made.
  answer: accept
  needs: rejoin
  client: other
app:
  needs: cards
