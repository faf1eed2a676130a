title: A second answer to one request is ignored, by codex and by the projection
model:
  main:
    - exec: touch marker
    - say: I did not make it.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - answer: decline
  - send: { id: 0, result: { decision: accept } }
  - wait: turn/completed
  - expect: { rule: APR-7, approvals: [{ state: resolved, decision: decline }], files: { marker: null } }
