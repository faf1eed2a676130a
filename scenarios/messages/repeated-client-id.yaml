title: A repeated client id makes a second message, and both ids survive a reload
model:
  main:
    - say: First reply.
    - say: Second reply.
steps:
  - turn: { say: Same., params: { clientUserMessageId: twice } }
  - wait: turn/completed
  - turn: { say: Same., params: { clientUserMessageId: twice } }
  - wait: turn/completed
  - stop: eof
  - client: fresh
  - resume: main
  - expect:
      rule: MSG-1
      kind: userMessage
      messages: [{ clientId: twice, turn: main/1 }, { clientId: twice, turn: main/2 }]
      same_ids_as: main
app:
  needs: messages
