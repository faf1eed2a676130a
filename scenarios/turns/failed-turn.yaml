title: A fatal error does not end the turn; the turn/completed after it does
model:
  main:
    - fail: context_length_exceeded
steps:
  - turn: Say hello.
  - wait: { method: error, frame: { params: { willRetry: false } } }
  - expect: { rule: TURN-3, turns: [{ phase: running }] }
  - wait: turn/completed
  - expect:
      rule: TURN-2
      turns: [{ phase: failed, error: { contains: context window } }]
      messages: [{ kind: userMessage, status: completed }]
      reason: unknownValue
      degraded: []
check:
  rule: TURN-2
  why: A turn/completed can carry a failure, and no idle status follows it.
  status: [failed, error, interrupted]
