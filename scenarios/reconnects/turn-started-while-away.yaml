title: A turn that another client began while this one was away appears in its place
transport: ws
model:
  main:
    - say: Same words.
    - say: Same words.
    - [gate: back, say: Third reply.]
steps:
  - turn: Again.
  - wait: turn/completed
  - disconnect
  - client: other
  - resume: main
  - turn: Again.
  - wait: turn/completed
  - turn: Once more.
  - reach: back
  - client: main
  - resume: main
  - expect: { rule: TURN-6, turns: [{ phase: completed }, { phase: completed }, { phase: running }] }
  - release: back
  - wait: turn/completed
  - expect:
      rule: MSG-4
      messages:
        - { turn: main/1, text: Again. }
        - { turn: main/1, text: Same words. }
        - { turn: main/2, text: Again. }
        - { turn: main/2, text: Same words. }
        - { turn: main/3, text: Once more. }
        - { turn: main/3, text: Third reply. }
  - client: other
  - wait: turn/completed
app:
  needs: messages
