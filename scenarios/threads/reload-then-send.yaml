title: The user reloads a chat twice, and goes on after each
model:
  main:
    - patch: notes.txt
    - say: First reply.
    - say: Second reply.
    - say: Third reply.
steps:
  - turn: One question.
  - wait: turn/completed
  - resume: main
  - turn: Another question.
  - wait: turn/completed
  - resume: main
  - turn: A last question.
  - wait: turn/completed
  - expect: { rule: THR-1, kind: agentMessage, messages: [{ text: First reply. }, { text: Second reply. }, { text: Third reply. }] }
app:
  needs: reload
  why: A new server may get the thread only once the old one has ended.
