title: Another client's child asks for approval, and codex sends that request to the app too
transport: ws
config: { approval_policy: on-request, sandbox_mode: read-only }
model:
  main: [say: Nothing to do here.]
  theirs: [spawn: ant, gate: never]
  ant:
    - call: { tool: exec_command, args: { cmd: touch marker, sandbox_permissions: require_escalated, justification: Write. } }
steps:
  - turn: Is there work?
  - wait: turn/completed
  - client: other
  - start: theirs
  - turn: { say: Have a helper make the file., thread: theirs }
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - reach: never
  - client: main
  - wait: { method: item/commandExecution/requestApproval, thread: ant }
  - expect: { rule: UNK-5, sends: [], if_accepted: [] }
app:
  why: Codex takes the first answer, so a client that refuses another's request decides it for that client's user.
  needs: cards
