title: A command waits for approval, and then the turn completes
from: command-accepted
check:
  rule: [APR-7, APR-2]
  why: Codex waits until its request is answered with a decision.
  reply: It is made.
  answer: accept
