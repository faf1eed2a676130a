title: Interrupting the parent leaves its child's approval alive, and its own wait unfinished
config: { approval_policy: on-request, sandbox_mode: read-only }
model:
  main:
    - spawn: ant
    - join: ant
  ant:
    - call: { tool: exec_command, args: { cmd: touch marker, sandbox_permissions: require_escalated, justification: Write. } }
    - say: It is made.
steps:
  - turn: Have a helper make the file.
  - wait: { method: item/started, frame: { params: { item: { tool: wait } } } }
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - interrupt: main
  - wait: turn/completed
  - expect:
      rule: [KID-6, TURN-7]
      threads: [{ phase: canceled }, { phase: running }]
      approvals: [{ thread: ant, state: pending }]
      kind: collabAgentToolCall
      messages: [{ status: completed }, { status: unfinished }]
  - answer: { thread: ant }
  - wait: { method: turn/completed, thread: ant }
  - expect:
      rule: KID-6
      threads: [{ phase: canceled }, { phase: completed }]
      files: { marker: "" }
app:
  needs: children
