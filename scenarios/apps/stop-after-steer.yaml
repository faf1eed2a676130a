title: A stop after a second input must name the turn that is running, and not the one that codex returned
model:
  main:
    - exec: touch marker
steps:
  - turn: { say: Go left., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - turn: No, go right.
  - interrupt: main
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: canceled }] }
app:
  rule: REQ-5
  why: On 0.142.5 a second turn/start returns an id that never becomes a turn.
