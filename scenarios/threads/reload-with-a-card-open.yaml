title: The user reloads a chat while a command waits for approval
model:
  main:
    - exec: touch marker
    - say: The file is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - resume: main
  - wait: item/commandExecution/requestApproval
  - answer: accept
  - wait: turn/completed
  - expect: { rule: APR-5, approvals: [{ state: resolved }], files: { marker: "" } }
app:
  needs: [reload, cards]
  why: The request is still open after the reload, and is still one card.
