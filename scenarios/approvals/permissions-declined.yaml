title: Granting nothing is how a request for permissions is declined
config: { features.request_permissions_tool: true, approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - call: { tool: request_permissions, args: { permissions: { network: { enabled: true } } } }
    - say: I will do without.
steps:
  - turn: Ask for the network.
  - wait: item/permissions/requestApproval
  - answer: decline
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: decline }]
      turns: [{ phase: completed }]
