title: When every retry is cut off too, the turn fails
config: { model_providers.mock.stream_max_retries: 1 }
model:
  main: [cut, cut]
steps:
  - turn: Answer.
  - wait: { method: error, frame: { params: { willRetry: true } } }
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: failed, error: { contains: stream } }] }
check:
  rule: TURN-2
  why: After the last retry the turn fails, and the wait must end.
  status: [failed, error, interrupted]
