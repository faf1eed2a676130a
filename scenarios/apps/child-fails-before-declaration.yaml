title: A child fails before its parent has declared it
model:
  main:
    - spawn: ant
    - say: I am done.
  ant: [[gate: go, fail: invalid_prompt]]
steps:
  - turn: Start a helper.
  - wait: turn/completed
  - release: go
  - wait: { method: turn/completed, thread: ant }
  - expect: { rule: KID-8, threads: [{ phase: completed }, { phase: failed }] }
derive:
  - move:
      frame: { method: item/completed, item: collabAgentToolCall }
      after: { method: turn/completed, thread: ant }
  - move: { frame: turn/completed, after: { method: item/completed, item: collabAgentToolCall } }
app:
  needs: children
