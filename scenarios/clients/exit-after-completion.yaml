title: The server completes the turn and exits at once
from: plain-turn
derive:
  - exit: { after: turn/completed, code: 0 }
check:
  rule: WIRE-3
  why: What the server wrote before it exited must be read before its exit is acted on.
  reply: Hello from the model.
  racy: true
