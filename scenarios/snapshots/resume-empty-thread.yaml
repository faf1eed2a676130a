title: On 0.142.5 a thread with no turn cannot be resumed after a restart, and input to it fails
codex: "<0.177"
steps:
  - start: main
  - restart: eof
  - resume: { reply: error }
  - turn: { say: Anybody there?, reply: error }
  - expect:
      rule: [WIRE-5, MSG-5]
      threads: [{ phase: idle }]
      turns: []
      messages: [{ text: Anybody there?, status: failed }]
