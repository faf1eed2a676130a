title: The server exits with initialize unanswered
from: plain-turn
derive:
  - exit: { after: { sent: initialize }, code: 2 }
check:
  rule: TURN-4
  why: A server that exits as it starts must fail the prompt, and not leave it waiting.
  status: [completed, failed, interrupted, error]
  reply: Hello from the model.
