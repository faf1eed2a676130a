title: Another client archives the thread and brings it back, which leaves it unloaded
transport: ws
model:
  main:
    - say: First reply.
    - say: Second reply.
steps:
  - turn: One question.
  - wait: turn/completed
  - client: other
  - request: { method: thread/archive, params: { threadId: $main } }
  - request: { method: thread/unarchive, params: { threadId: $main } }
  - client: main
  - wait: thread/unarchived
  - resume: main
  - turn: Another question.
  - wait: turn/completed
  - expect: { rule: THR-2, turns: [{ phase: completed }, { phase: completed }] }
app:
  why: Codex takes no turn on the thread until it has been resumed.
