title: Two chats each wait on a card, one is stopped, and both go on after the server has died
model:
  main:
    - exec: touch one
    - say: The first chat is back.
  side:
    - exec: touch two
    - say: The second file is made.
    - say: The second chat is back.
steps:
  - turn: { say: Make the first file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - turn: { say: Make the second file., thread: side, approvals: untrusted }
  - wait: { method: item/commandExecution/requestApproval, thread: side }
  - interrupt: main
  - wait: turn/completed
  - wait: serverRequest/resolved
  - answer: { thread: side }
  - wait: { method: turn/completed, thread: side }
  - restart: kill
  - resume: main
  - resume: side
  - turn: { say: Go on with the second., thread: side }
  - wait: { method: turn/completed, thread: side }
  - turn: Go on with the first.
  - wait: turn/completed
  - expect: { rule: MSG-8, thread: main, turns: [{ phase: canceled }, { phase: completed }], files: { one: null, two: "" } }
app:
  needs: messages
