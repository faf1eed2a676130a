title: The model asks to write in one folder, and is granted that
config: { features.request_permissions_tool: true, approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - call: { tool: request_permissions, args: { permissions: { file_system: { write: [out] } } } }
    - say: I can write there now.
steps:
  - turn: Ask for the folder.
  - wait: item/permissions/requestApproval
  - answer: accept
  - wait: turn/completed
  - expect: { rule: APR-7, approvals: [{ state: resolved, decision: accept }] }
app:
  why: To accept is to grant what was asked for, for this turn, and no more.
