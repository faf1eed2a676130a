title: A turn fails with an error code that no codex has yet
from: failed-turn
derive:
  - edit: { at: error, set: { /params/error/codexErrorInfo: &code { moonEclipsed: { retryAfterMs: 5 } } } }
  - edit: { at: turn/completed, set: { /params/turn/error/codexErrorInfo: *code } }
check:
  rule: [UNK-3, TURN-2]
  why: Codex adds error codes often, so a list of them is never complete.
  status: [failed, error, interrupted]
  like: failed-turn
