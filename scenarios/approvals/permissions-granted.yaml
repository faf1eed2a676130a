title: A request for permissions names an item that never appears, and is granted in its own shape
config: { features.request_permissions_tool: true, approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - call: { tool: request_permissions, args: { permissions: { network: { enabled: true } } } }
    - say: Thank you.
steps:
  - turn: Ask for the network.
  - wait: item/permissions/requestApproval
  - expect:
      rule: [APR-1, APR-7]
      approvals: [{ method: item/permissions/requestApproval, state: pending, item: call_main_1_1 }]
      messages: [{ kind: userMessage }]
      if_accepted: [{ id: 0, result: { permissions: { network: { enabled: true } } } }]
  - answer: accept
  - wait: turn/completed
  - expect: { rule: APR-2, approvals: [{ state: resolved, decision: accept }] }
check:
  rule: APR-7
  why: A request for permissions takes { permissions } or an error, and no decision.
  reply: Thank you.
