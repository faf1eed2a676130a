title: A refused interrupt puts the turn back in the phase that it was in
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [exec: echo looked, usage: 90000]
    - gate: never
steps:
  - turn: Look and answer.
  - reach: never
  - interrupt: { params: { turnId: no-such-turn }, reply: later }
  - expect: { rule: TURN-1, turns: [{ phase: interrupting }] }
  - wait: { reply_to: turn/interrupt, frame: { error: { code: -32600 } } }
  - expect: { rule: [TURN-1, WIRE-5], turns: [{ phase: compacting }] }
derive:
  - edit: { at: { sent: turn/interrupt }, set: { /params/turnId: $main/1 } }
app:
  skip: it ends on a stop that is refused, where an app may show what it likes
