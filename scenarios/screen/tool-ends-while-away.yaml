title: Another client accepts a file change while the connection is down, and the turn ends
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
  - client: other
  - resume: main
  - wait: item/fileChange/requestApproval
  - answer: accept
  - wait: turn/completed
  - client: main
  - resume: main
  - expect: { rule: TOOL-2, kind: fileChange, messages: [{ status: completed }] }
app:
  needs: tools
  why: Only history says how the tool ended.
