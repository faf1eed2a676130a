title: A new load counts from the start again, and two loads give the same ids
model:
  main:
    - [think: A thought., say: First reply., say: First reply.]
    - say: Second reply.
steps:
  - turn: One.
  - wait: turn/completed
  - turn: Two.
  - wait: turn/completed
  - stop: eof
  - client: second
  - resume: main
  - expect:
      rule: CUR-3
      threads: [{ version: 1 }]
      polled: true
      messages:
        - { text: One. }
        - { text: A thought. }
        - { text: First reply. }
        - { text: First reply. }
        - { text: Two. }
        - { text: Second reply. }
  - expect: { rule: MSG-1, kind: userMessage, same_ids_as: main }
  - stop: eof
  - client: third
  - resume: main
  - expect: { rule: CUR-3, same_ids_as: second }
app:
  needs: messages
