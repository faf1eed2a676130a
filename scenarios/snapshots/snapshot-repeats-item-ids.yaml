title: A snapshot can have one item id in two turns, and they are two messages
transport: ws
model:
  main:
    - say: First reply.
    - [say: Second reply., gate: back]
steps:
  - turn: First question.
  - wait: turn/completed
  - turn: Second question.
  - wait: { method: item/completed, item: agentMessage, frame: { params: { item: { text: Second reply. } } } }
  - disconnect
  - resume: main
  - release: back
  - wait: turn/completed
  - expect:
      rule: MSG-4
      messages:
        - { turn: main/1, text: First question. }
        - { turn: main/1, text: First reply. }
        - { turn: main/2, text: Second question. }
        - { turn: main/2, text: Second reply. }
app:
  needs: messages
