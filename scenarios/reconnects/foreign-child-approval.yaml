title: A bystander hears another client's child, and leaves its approval alone
transport: ws
config: { approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - spawn: ant
    - gate: never
  ant:
    - call: { tool: exec_command, args: { cmd: touch marker, sandbox_permissions: require_escalated, justification: Write. } }
steps:
  - client: bystander
  - client: main
  - turn: Have a helper make the file.
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - reach: never
  - client: bystander
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - expect:
      rule: [UNK-5, KID-4]
      sessions: []
      sends: []
      if_accepted: []
      method: item/commandExecution/requestApproval
      degraded: [{ reason: foreignThread, count: 1 }]
