title: Another process has a thread, and ends, and the user then reloads the chat and goes on
needs: { behaviour: locks-threads }
model:
  main:
    - say: First reply.
    - say: Second reply.
steps:
  - client: other
  - turn: One question.
  - wait: turn/completed
  - client: main
  - resume: { reply: error }
  - client: other
  - stop: eof
  - client: main
  - resume: main
  - turn: Another question.
  - wait: turn/completed
  - expect: { rule: THR-1, kind: agentMessage, messages: [{ text: First reply. }, { text: Second reply. }] }
app:
  needs: reload
  why: The refusal holds only as long as the other process lives, so the app has to try again.
