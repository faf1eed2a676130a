title: Codex refuses turn/start
from: plain-turn
derive:
  - refuse: { request: { sent: turn/start }, error: { code: -32600, message: "Input exceeds the maximum length" } }
check:
  rule: WIRE-5
  why: An error response ends the wait, since no turn will follow it.
  status: [completed, failed, interrupted, error]
  reply: Hello from the model.
  seen: true
