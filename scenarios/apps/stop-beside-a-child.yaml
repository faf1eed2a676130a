title: A steer and a stop must name the parent's turn, though a child's has started since
model:
  main:
    - spawn: ant
    - exec: touch marker
  ant: [[gate: go, delta: Ants m, gate: never]]
steps:
  - turn: { say: Start a helper., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - release: go
  - wait: { method: item/agentMessage/delta, thread: ant }
  - steer: And hurry.
  - interrupt: main
  - wait: turn/completed
  - expect: { rule: KID-3, threads: [{ phase: canceled }, { phase: running }] }
app:
  rule: REQ-5
  why: The latest turn/started may be a child's.
