title: History that arrives newest first and in summary still ends up whole and in order
model:
  main:
    - say: First reply.
    - [say: On the way., say: Second reply.]
    - say: Third reply.
steps:
  - turn: One.
  - wait: turn/completed
  - turn: Two.
  - wait: turn/completed
  - turn: Three.
  - wait: turn/completed
  - stop: eof
  - client: fresh
  - resume: { params: { excludeTurns: true, initialTurnsPage: { limit: 1 } } }
  - expect: { rule: MSG-4, turns: [{ id: main/3, phase: completed }] }
  - request: { method: thread/turns/list, params: { threadId: $main, limit: 2, itemsView: summary } }
  - expect:
      rule: MSG-2
      turns: [{ id: main/2 }, { id: main/3 }]
      messages: [{ text: Two. }, { text: Second reply. }, { text: Three. }, { text: Third reply. }]
  - request: { method: thread/turns/list, params: { threadId: $main, sortDirection: asc, itemsView: full } }
  - expect:
      rule: [MSG-2, MSG-4]
      polled: true
      turns: [{ id: main/1 }, { id: main/2 }, { id: main/3 }]
      messages:
        - { text: One. }
        - { text: First reply. }
        - { text: Two. }
        - { text: On the way. }
        - { text: Second reply. }
        - { text: Three. }
        - { text: Third reply. }
app:
  needs: messages
