title: A frame is 12 MB long
from: plain-turn
derive:
  - replace: { text: model., with: &long { text: "123456789.", times: 1200000 } }
check:
  rule: WIRE-1
  why: The history of a long thread is one frame, and can pass 10 MiB.
  reply: *long
  seen: true
