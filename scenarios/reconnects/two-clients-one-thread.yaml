title: Another client's input is a row of its own, with the same id on both sides
transport: ws
model:
  main:
    - say: First reply.
    - say: Second reply.
steps:
  - turn: From the first.
  - wait: turn/completed
  - client: other
  - resume: main
  - turn: From the second.
  - wait: turn/completed
  - client: main
  - wait: turn/completed
  - expect:
      rule: MSG-1
      kind: userMessage
      messages: [{ text: From the first. }, { text: From the second., status: completed }]
      same_ids_as: other
app:
  needs: messages
