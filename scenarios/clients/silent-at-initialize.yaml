title: The server never answers initialize
from: plain-turn
derive:
  - silence: { after: { sent: initialize } }
check:
  rule: TURN-10
  why: A server can stop answering and stay alive, so only a deadline ends the wait.
  status: [error, failed, interrupted]
  needs: deadline
