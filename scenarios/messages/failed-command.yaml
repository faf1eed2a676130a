title: A command that exits non-zero is a failed row in a turn that completes
model:
  main:
    - exec: echo oops; exit 3
    - say: It failed.
steps:
  - turn: Run it.
  - wait: turn/completed
  - expect:
      rule: MSG-3
      turns: [{ phase: completed }]
      messages: [{}, { status: failed, text: "oops\n", detail: { exitCode: 3 } }, {}]
check:
  rule: TURN-2
  why: A command's failure is not its turn's.
  reply: It failed.
