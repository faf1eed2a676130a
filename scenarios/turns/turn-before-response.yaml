title: A whole turn can arrive before the response that names it
model:
  main:
    - say: Quick reply.
steps:
  - turn: Answer.
  - wait: turn/completed
  - expect:
      rule: TURN-6
      turns: [{ phase: completed }]
      messages: [{ status: completed, turn: main/1 }, { text: Quick reply. }]
derive:
  - move: { frame: { reply_to: turn/start }, after: turn/completed }
