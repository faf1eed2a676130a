title: A child's approval comes back only when that child is resumed
transport: unix
config: { approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - spawn: ant
    - say: The helper is at work.
  ant:
    - call: { tool: exec_command, args: { cmd: touch marker, sandbox_permissions: require_escalated, justification: Write. } }
    - say: It is made.
steps:
  - turn: Have a helper make the file.
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - wait: turn/completed
  - disconnect
  - resume: main
  - request: thread/loaded/list
  - expect: { rule: APR-5, approvals: [{ thread: ant, state: interrupted }] }
  - resume: ant
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - expect: { rule: [APR-5, KID-1], sessions: [main], approvals: [{ thread: ant, state: pending }] }
  - answer: { thread: ant }
  - wait: { method: turn/completed, thread: ant }
  - expect:
      rule: APR-5
      approvals: [{ state: resolved, decision: accept }]
      files: { marker: "" }
