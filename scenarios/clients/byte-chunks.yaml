title: Writes end anywhere in a frame
from: command-accepted
derive:
  - deliver: { chunks: 1 }
check:
  rule: WIRE-1
  why: One read is not one frame.
  reply: It is made.
  answer: accept
