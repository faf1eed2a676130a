title: A parent and its child wait at once, and each answer closes its own approval
config: { approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - spawn: ant
    - [gate: ask, call: { tool: exec_command, args: { cmd: touch one, sandbox_permissions: require_escalated, justification: Write. } }]
    - say: Mine is made.
  ant:
    - call: { tool: exec_command, args: { cmd: touch two, sandbox_permissions: require_escalated, justification: Write. } }
    - gate: never
steps:
  - turn: Make both files.
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - release: ask
  - wait: item/commandExecution/requestApproval
  - expect:
      rule: APR-1
      approvals: [{ thread: ant, state: pending }, { thread: main, state: pending }]
      if_accepted: [{ id: 0 }, { id: 1 }]
  - answer: accept
  - wait: turn/completed
  - expect:
      rule: [APR-2, KID-6]
      approvals: [{ thread: ant, state: pending }, { thread: main, state: resolved }]
  - answer: { thread: ant, with: decline }
  - wait: { method: serverRequest/resolved, thread: ant }
  - reach: never
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: decline }, { state: resolved, decision: accept }]
      files: { one: "", two: null }
