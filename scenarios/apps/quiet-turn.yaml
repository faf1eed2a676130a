title: A turn is quiet three times, and retries twice with progress between, for longer in all than the deadline
config: { model_providers.mock.stream_max_retries: 2 }
model:
  main:
    - [say: First step., gate: one, cut]
    - [say: Second step., gate: two, cut]
    - [say: Third step., gate: three]
steps:
  - turn: Take your time.
  - wait: { method: item/completed, item: agentMessage }
  - expect: &waiting { rule: TURN-10, turns: [{ phase: running }] }
  - release: one
  - wait: { method: item/completed, item: agentMessage }
  - expect: *waiting
  - release: two
  - wait: { method: item/completed, item: agentMessage }
  - expect: *waiting
  - release: three
  - wait: turn/completed
app:
  rule: TURN-10
  why: A deadline counts from the last frame, and not from the start of the turn or its first retry.
  pause: 3500
