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
      rule: [KID-3, KID-7]
      threads: [{ id: main, phase: running }, { id: ant, phase: failed }]
  - expect: { rule: [KID-3, KID-7], thread: ant, messages: [{ kind: userMessage, ownerThreadId: ant }] }
  - stop: kill
  - expect:
      rule: [KID-3, KID-7, TURN-4, TURN-8]
      turns: [{ thread: main, phase: canceled, error: null }, { thread: ant, phase: failed }]
