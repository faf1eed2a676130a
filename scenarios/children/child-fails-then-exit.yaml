title: A child's failure is not its parent's
model:
  main:
    - spawn: ant
    - [gate: failed, say: The helper failed.]
  ant: [fail: invalid_prompt]
steps:
  - turn: Start a helper.
  - reach: failed
  - wait: { method: turn/completed, thread: ant }
  - expect:
      rule: KID-3
      threads: [{ id: main, phase: running }, { id: ant, phase: failed }]
  - expect: { rule: KID-3, thread: ant, messages: [{ kind: userMessage, ownerThreadId: ant }] }
  - stop: kill
  - expect:
      rule: [KID-3, TURN-4]
      turns: [{ thread: main, phase: canceled, error: null }, { thread: ant, phase: failed }]
