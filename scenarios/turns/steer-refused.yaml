title: Input that codex refuses is a failed row
model:
  main:
    - [gate: refused, say: Going left.]
steps:
  - turn: Go left.
  - reach: refused
  - steer: { say: Go right., params: { expectedTurnId: no-such-turn }, reply: error }
  - release: refused
  - wait: turn/completed
  - expect:
      rule: [MSG-5, WIRE-5]
      kind: userMessage
      messages: [{ status: completed }, { text: Go right., status: failed, turn: null }]
      sends: []
