title: A child's turn fails inside its parent's, which completes
model:
  main:
    - spawn: ant
    - join: ant
    - say: I managed alone.
  ant: [[gate: go, fail: invalid_prompt]]
steps:
  - turn: Start a helper.
  - wait: { method: item/started, frame: { params: { item: { tool: wait } } } }
  - release: go
  - wait: { method: turn/completed, thread: ant }
  - wait: turn/completed
check:
  rule: KID-3
  why: A child's error and failed turn are not its parent's.
  reply: I managed alone.
