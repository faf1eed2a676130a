title: The server writes lines of 100 kB to stderr
from: plain-turn
derive:
  - insert:
      after: turn/started
      stderr: [{ text: "ERROR codex_core: ", times: 5600 }]
      times: 5
check:
  rule: WIRE-4
  why: A reader that gives up on a long line stops draining stderr, and the server then blocks.
  reply: Hello from the model.
