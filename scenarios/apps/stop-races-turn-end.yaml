title: A stop comes just after its turn has ended, and the next turn runs as usual
model:
  main:
    - say: It was quick.
    - say: So was this.
steps:
  - turn: Be quick.
  - wait: turn/completed
  - request: { method: turn/interrupt, params: { threadId: $main, turnId: $main/1 }, reply: error }
  - turn: Once more.
  - wait: turn/completed
  - expect: { rule: [WIRE-5, TURN-2], turns: [{ phase: completed }, { phase: completed }] }
derive:
  - move: { frame: { sent: turn/interrupt }, after: { method: item/completed, item: agentMessage } }
