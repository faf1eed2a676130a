title: The server dies three times, and the user reconnects each time
model:
  main: [say: First reply., say: Second reply.]
steps:
  - turn: One question.
  - wait: turn/completed
  - restart: kill
  - resume: main
  - restart: kill
  - resume: main
  - restart: kill
  - resume: main
  - turn: Another question.
  - wait: turn/completed
app:
  rule: WIRE-9
  why: A reconnect takes the place of the old server, and leaves no other behind.
