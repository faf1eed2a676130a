title: A turn fails with an error code from a newer codex
from: failed-turn
derive:
  - edit: { at: error, set: { /params/error/codexErrorInfo: rateLimitExceeded } }
  - edit: { at: turn/completed, set: { /params/turn/error/codexErrorInfo: rateLimitExceeded } }
check:
  rule: [UNK-3, TURN-2]
  why: An error code that the client does not know must not cost it the end of the turn.
  status: [failed, error, interrupted]
  like: failed-turn
  seen: true
