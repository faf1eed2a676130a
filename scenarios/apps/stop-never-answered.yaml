title: An interrupt has no response, though its turn ends
from: interrupt-mid-message
derive:
  - drop: { reply_to: turn/interrupt }
app:
  rule: TURN-2
  why: turn/completed ends the turn, and nothing may wait for the response to a stop.
