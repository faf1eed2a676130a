title: The user archives a chat
model:
  main: [say: First reply.]
steps:
  - turn: One question.
  - wait: turn/completed
  - request: { method: thread/archive, params: { threadId: $main } }
  - wait: thread/archived
  - expect: { rule: THR-3, turns: [{ phase: completed }] }
app:
  needs: archive
  why: Codex has to be told, or the chat comes back in every other client.
