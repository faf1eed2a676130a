title: A raw U+2028 is text, and ends no frame
model:
  main:
    - say: "One\u2028two\u2029three\u0085 naïve 🦀"
steps:
  - turn: Answer.
  - wait: turn/completed
  - expect:
      rule: WIRE-1
      messages: [{}, { text: "One\u2028two\u2029three\u0085 naïve 🦀" }]
      reason: malformed
      degraded: []
