title: The server dies between turns, and the user sends again without reconnecting
from: turn-after-restart
app:
  rule: TURN-11
  why: After its server's death an app must run the next prompt, or say that it cannot and take it after a reconnect.
  sends_again: after_death
