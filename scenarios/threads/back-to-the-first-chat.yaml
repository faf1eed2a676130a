title: The user leaves a chat for another, and comes back
model:
  main:
    - say: First reply.
    - say: Back in the first chat.
  side: [say: A reply on the side.]
steps:
  - turn: One question.
  - wait: turn/completed
  - turn: { say: Something else., thread: side }
  - wait: { method: turn/completed, thread: side }
  - turn: Another question.
  - wait: turn/completed
  - expect: { rule: THR-2, thread: main, turns: [{ phase: completed }, { phase: completed }] }
app:
  why: An app that unsubscribes from the chat that it leaves hears nothing of it until it resumes.
