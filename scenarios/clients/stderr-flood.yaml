title: The server writes 1 MB to stderr before it answers
from: plain-turn
derive:
  - insert:
      after: turn/started
      stderr: [{ text: "ERROR codex_core: nothing is wrong. ", times: 280 }]
      times: 100
check:
  rule: WIRE-4
  why: stderr must be drained or the server blocks, and says nothing of the turn.
  reply: Hello from the model.
