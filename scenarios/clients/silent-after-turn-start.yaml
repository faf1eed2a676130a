title: The server never answers turn/start
from: plain-turn
derive:
  - silence: { after: { sent: turn/start } }
check:
  rule: TURN-10
  why: A server can stop answering and stay alive, so only a deadline ends the wait.
  status: [error, failed, interrupted]
  needs: deadline
