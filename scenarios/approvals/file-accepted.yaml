title: An accepted file change is applied
config: { approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - patch: notes.txt
    - say: It is written.
steps:
  - turn: { say: Write the notes., params: { sandboxPolicy: { type: dangerFullAccess } }, approvals: untrusted }
  - wait: item/fileChange/requestApproval
  - expect:
      rule: [APR-1, APR-7]
      approvals: [{ method: item/fileChange/requestApproval, state: pending }]
      if_accepted: [{ id: 0, result: { decision: accept } }]
  - answer: accept
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: accept }]
      kind: fileChange
      messages: [{ status: completed, detail: { changes: [{ diff: "patched\n" }] } }]
      files: { notes.txt: "patched\n" }
check:
  rule: APR-7
  why: A file change is accepted with a decision, under the id that asked.
  reply: It is written.
  answer: accept
