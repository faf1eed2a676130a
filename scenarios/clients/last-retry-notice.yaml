title: The last retry notice, 5/5, still says that codex will retry
config: { model_providers.mock.stream_max_retries: 5 }
model:
  main: [cut, cut, cut, cut, cut, say: It worked at last.]
steps:
  - turn: Answer.
  - wait: error
  - wait: error
  - wait: error
  - wait: error
  - wait: { method: error, frame: { params: { willRetry: true, error: { message: { contains: 5/5 } } } } }
  - expect: { rule: TURN-3, turns: [{ phase: running }] }
  - wait: turn/completed
check:
  rule: TURN-3
  why: Only willRetry says whether codex has given up, and not the count in its message.
  reply: It worked at last.
