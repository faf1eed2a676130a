title: A canceled file change never completes, so the end of its turn closes it
config: { sandbox_mode: read-only }
model:
  main:
    - patch: notes.txt
steps:
  - turn: { say: Write the notes., approvals: untrusted }
  - wait: item/fileChange/requestApproval
  - answer: cancel
  - wait: turn/completed
  - expect:
      rule: TURN-7
      approvals: [{ state: resolved, decision: cancel }]
      turns: [{ phase: canceled }]
      messages: [{}, { kind: fileChange, status: unfinished }]
      files: { notes.txt: null }
app:
  rule: [TURN-2, TOOL-2]
  why: A stop at a card ends the turn, and the item never completes.
