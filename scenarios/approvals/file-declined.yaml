title: A declined file change is not applied
config: { sandbox_mode: read-only }
model:
  main:
    - patch: notes.txt
    - say: I left it.
steps:
  - turn: { say: Write the notes., approvals: untrusted }
  - wait: item/fileChange/requestApproval
  - answer: decline
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: decline }]
      messages: [{}, { kind: fileChange, status: declined }, { text: I left it. }]
      files: { notes.txt: null }
