title: Codex is overloaded three times running
from: plain-turn
derive:
  - refuse: &overloaded { request: { sent: turn/start }, error: { code: -32001, message: Server overloaded; retry later. } }
  - refuse: *overloaded
  - refuse: *overloaded
check:
  rule: [WIRE-5, REQ-4]
  why: Each -32001 calls for one more try at most, or the input is sent twice.
  status: [completed, failed, interrupted, error]
  reply: Hello from the model.
