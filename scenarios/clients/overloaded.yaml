title: Codex is overloaded once
from: plain-turn
derive:
  - refuse: { request: { sent: turn/start }, error: { code: -32001, message: Server overloaded; retry later. } }
check:
  rule: WIRE-5
  why: After -32001 the client must send the request again, or report it.
  status: [completed, failed, interrupted, error]
  reply: Hello from the model.
