title: A child and its parent wait at once, and the user answers them in order
config: { approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - spawn: ant
    - [gate: ask, call: { tool: exec_command, args: { cmd: touch one, sandbox_permissions: require_escalated, justification: Write. } }]
    - say: Mine is made.
  ant:
    - call: { tool: exec_command, args: { cmd: touch two, sandbox_permissions: require_escalated, justification: Write. } }
    - say: Ants did without.
steps:
  - turn: Make both files.
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - release: ask
  - wait: item/commandExecution/requestApproval
  - answer: { thread: ant, with: decline }
  - wait: { method: turn/completed, thread: ant }
  - answer: accept
  - wait: turn/completed
  - expect: { rule: APR-9, approvals: [{ decision: decline }, { decision: accept }], files: { one: "", two: null } }
