title: A turn ends with a status that nobody knows
from: plain-turn
derive:
  - edit: { at: turn/completed, set: { /params/turn/status: parked } }
check:
  rule: [TURN-2, UNK-3]
  why: turn/completed ends the turn, whatever its status.
  status: [completed, failed, interrupted, error]
