title: Steering lets 0.142.5 finish its message, and makes 0.177.3 abandon it
model:
  main:
    - [delta: "Going ", gate: steered, say: left.]
    - say: Going right.
steps:
  - turn: Go left.
  - wait: item/agentMessage/delta
  - steer: No, go right.
  - when:
      codex: "<0.177"
      steps:
        - release: steered
        - wait: turn/completed
        - expect: { rule: MSG-3, messages: [{}, { status: completed, text: Going left. }, {}, {}] }
  - when:
      codex: ">=0.177"
      steps:
        - wait: turn/completed
        - expect: { rule: TURN-7, messages: [{}, { status: unfinished, text: "Going " }, {}, {}] }
  - expect:
      rule: TURN-6
      turns: [{ phase: completed }]
      messages: [{}, {}, { text: "No, go right.", status: completed }, { text: Going right. }]
