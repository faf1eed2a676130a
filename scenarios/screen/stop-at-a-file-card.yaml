title: The user presses stop while a file change waits for approval
config: { sandbox_mode: read-only }
model:
  main: [patch: notes.txt]
steps:
  - turn: { say: Write the notes., approvals: untrusted }
  - wait: item/fileChange/requestApproval
  - interrupt: main
  - wait: turn/completed
  - wait: serverRequest/resolved
  - expect: { rule: TOOL-2, kind: fileChange, messages: [{ status: unfinished }], files: { notes.txt: null } }
app:
  needs: tools
  why: The item never completes, so only the end of its turn can end its row.
