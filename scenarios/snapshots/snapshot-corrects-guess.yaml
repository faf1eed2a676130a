title: A turn that was only inferred to be canceled is corrected by a snapshot
model:
  main:
    - say: It did finish.
steps:
  - turn: Answer.
  - wait: turn/completed
  - stop: eof
  - expect: { rule: [TURN-4, TURN-8], turns: [{ phase: canceled }], messages: [{}, { status: unfinished }] }
  - resume: main
  - expect:
      rule: [TURN-5, MSG-4]
      turns: [{ phase: completed }]
      messages: [{}, { status: completed, text: It did finish. }]
derive:
  - drop: { method: item/agentMessage/delta, nth: 3 }
  - drop: { method: item/completed, item: agentMessage }
  - drop: turn/completed
app:
  skip: only history shows how its turn ended, and after a death an app need not read that
