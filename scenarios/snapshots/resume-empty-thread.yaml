title: Where a thread with no turn cannot be resumed after a restart, input to it fails
needs: { behaviour: refuses-empty-thread }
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
