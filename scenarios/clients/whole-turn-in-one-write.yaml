title: The response to turn/start and the whole turn come in one write
from: plain-turn
derive:
  - deliver: at_once
check:
  rule: TURN-6
  why: A turn can end before the caller of turn/start has begun to listen for it.
  reply: Hello from the model.
  racy: true
