title: Codex ignores a malformed line and refuses an unknown method, and the session goes on
model:
  main:
    - say: Still here.
steps:
  - send: '{"id": 9, "method": '
  - request: { method: future/request, unchecked: true, reply: error }
  - turn: Answer.
  - wait: turn/completed
  - expect:
      rule: [UNK-4, WIRE-5]
      turns: [{ phase: completed }]
      sends: []
      reason: malformed
      degraded: [{ count: 1 }]
app:
  skip: its point is what the recorded client sends wrongly
