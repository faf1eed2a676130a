title: A steer is refused, since its turn has just ended
model:
  main:
    - say: Going left.
    - say: Going right.
steps:
  - turn: Go left.
  - wait: turn/completed
  - request:
      method: turn/steer
      params: { threadId: $main, expectedTurnId: $main/1, input: [{ type: text, text: Turn around. }] }
      reply: error
  - turn: Turn around.
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: completed }, { phase: completed }] }
derive:
  - move: { frame: { sent: turn/steer }, after: { method: item/completed, item: agentMessage } }
app:
  rule: [MSG-7, WIRE-5]
  why: Input that codex refuses is sent again as a turn, or stays in the transcript.
  needs: messages
