title: The server exits with turn/start unanswered
from: server-exit-mid-turn
derive:
  - exit: { after: { sent: turn/start }, code: 101 }
check:
  rule: TURN-4
  why: A request that is open when the server exits must fail, and not wait for ever.
  status: [completed, failed, interrupted, error]
  reply: A whole thought.
