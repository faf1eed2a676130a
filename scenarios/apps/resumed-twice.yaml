title: The server dies twice between turns, and each new one has history under other ids
model:
  main:
    - [say: First words., exec: echo between]
    - say: Same words.
    - say: Same words.
    - say: Last words.
steps:
  - turn: Speak twice.
  - wait: turn/completed
  - restart: kill
  - resume: main
  - turn: Say it again.
  - wait: turn/completed
  - restart: kill
  - resume: main
  - turn: Now finish.
  - wait: turn/completed
  - expect:
      rule: MSG-4
      kind: agentMessage
      messages:
        - { status: completed, text: First words. }
        - { status: completed, text: Same words. }
        - { status: completed, text: Same words. }
        - { status: completed, text: Last words. }
app:
  needs: messages
