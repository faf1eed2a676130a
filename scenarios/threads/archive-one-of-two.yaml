title: The user archives the older of two chats, and goes on in the other
model:
  main: [say: First reply.]
  side:
    - say: A reply on the side.
    - say: The side chat goes on.
steps:
  - turn: One question.
  - wait: turn/completed
  - turn: { say: Something else., thread: side }
  - wait: { method: turn/completed, thread: side }
  - request: { method: thread/archive, params: { threadId: $main } }
  - wait: thread/archived
  - turn: { say: And then?, thread: side }
  - wait: { method: turn/completed, thread: side }
  - expect: { rule: THR-3, thread: side, turns: [{ phase: completed }, { phase: completed }] }
app:
  needs: archive
  why: Only the chat that the user chose is archived.
