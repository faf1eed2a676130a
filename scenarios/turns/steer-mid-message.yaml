title: Steering lets codex finish its message, or makes it abandon that
model:
  main:
    - [delta: "Going ", gate: steered, say: left.]
    - say: Going right.
steps:
  - turn: Go left.
  - wait: item/agentMessage/delta
  - steer: No, go right.
  - when:
      needs: { behaviour: steering-cuts-in }
      steps:
        - wait: turn/completed
        - expect: { rule: TURN-7, messages: [{}, { status: unfinished, text: "Going " }, {}, {}] }
      else:
        - release: steered
        - wait: turn/completed
        - expect: { rule: MSG-3, messages: [{}, { status: completed, text: Going left. }, {}, {}] }
  - expect:
      rule: TURN-6
      turns: [{ phase: completed }]
      messages: [{}, {}, { text: "No, go right.", status: completed }, { text: Going right. }]
