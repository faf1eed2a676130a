title: turn/started comes before the response to turn/start
from: plain-turn
derive:
  - move: { frame: { reply_to: turn/start }, after: turn/started }
check:
  rule: TURN-6
  why: turn/started can overtake the response that names its turn.
  reply: Hello from the model.
  seen: true
