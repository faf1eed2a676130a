title: The reply holds a raw U+2028
from: line-separator-in-text
check:
  rule: WIRE-1
  why: Only 0x0A ends a frame; some line readers also cut at U+2028.
  reply: "One\u2028two\u2029three\u0085 naïve 🦀"
