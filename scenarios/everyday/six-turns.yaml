title: The user sends six prompts, one after another
model:
  main: [say: It is one., say: It is two., say: It is three., say: It is four., say: It is five., say: It is six.]
steps:
  - turn: What is 0 + 1?
  - wait: turn/completed
  - turn: What is 1 + 1?
  - wait: turn/completed
  - turn: What is 2 + 1?
  - wait: turn/completed
  - turn: What is 3 + 1?
  - wait: turn/completed
  - turn: What is 4 + 1?
  - wait: turn/completed
  - turn: What is 5 + 1?
  - wait: turn/completed
app:
  rule: WIRE-9
  why: An app that starts a server for a turn, or for anything else, must end it too.
