title: A card and its tool's row name the command or the file
config: { approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - exec: touch marker
    - patch: notes.txt
    - say: It is done.
steps:
  - turn: { say: Make both., params: { sandboxPolicy: { type: dangerFullAccess } }, approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - answer: accept
  - wait: item/fileChange/requestApproval
  - answer: accept
  - wait: turn/completed
  - expect:
      rule: APR-11
      approvals: [{ subject: [{ contains: touch marker }] }, { subject: [{ contains: notes.txt }] }]
      messages:
        - { kind: userMessage, subject: [] }
        - { kind: commandExecution, subject: [{ contains: touch marker }] }
        - { kind: fileChange, subject: [{ contains: notes.txt }] }
        - { kind: agentMessage, subject: [] }
app:
  skip: its point is rows of the projection
