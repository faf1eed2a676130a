title: Reasoning items that a snapshot runs together stay the rows that they were
model:
  main:
    - [think: [One., Two.], think: Three., say: Between., think: Three., say: Done.]
steps:
  - turn: Think.
  - wait: turn/completed
  - read: main
  - expect:
      rule: MSG-4
      messages:
        - { kind: userMessage }
        - { kind: reasoning, text: "One.\n\nTwo." }
        - { kind: reasoning, text: Three. }
        - { text: Between. }
        - { kind: reasoning, text: Three. }
        - { text: Done. }
app:
  skip: its point is a read of history, which no action of a user calls for
