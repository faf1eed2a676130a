title: A snapshot that renumbers some items and omits others doubles nothing and deletes nothing
model:
  main:
    - [say: Same words., exec: echo between]
    - [done: "", say: Same words.]
steps:
  - turn: Repeat yourself.
  - wait: turn/completed
  - restart: eof
  - resume: main
  - read: main
  - expect:
      rule: [MSG-4, MSG-6]
      messages:
        - { kind: userMessage }
        - { text: Same words. }
        - { kind: commandExecution, text: "between\n" }
        - { kind: agentMessage, text: "" }
        - { text: Same words. }
app:
  needs: messages
