title: The server dies between a fatal error and turn/completed
from: fatal-error-then-exit
check:
  rule: [TURN-4, TURN-3]
  why: A turn that had a fatal error and never ended is no success.
  status: [failed, error, interrupted]
