title: The connection drops while a file change waits for approval
transport: ws
config: { sandbox_mode: read-only }
model:
  main:
    - patch: notes.txt
    - say: The notes are written.
steps:
  - turn: { say: Write the notes., approvals: untrusted }
  - wait: item/fileChange/requestApproval
  - disconnect
  - resume: main
  - wait: item/fileChange/requestApproval
  - answer: accept
  - wait: turn/completed
  - expect: { rule: [APR-10, TOOL-1], kind: fileChange, messages: [{ status: completed }] }
app:
  needs: asks
  why: The request comes again, and its item does not.
