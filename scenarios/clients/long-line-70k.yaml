title: A frame is 70 kB long
from: plain-turn
derive:
  - replace: { text: model., with: &long { text: "123456789.", times: 7000 } }
check:
  rule: WIRE-1
  why: Frames outgrow the 64 KiB that many line readers allow.
  reply: *long
  seen: true
