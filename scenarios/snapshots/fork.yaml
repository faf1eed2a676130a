title: A fork is a root of its own, with a copy of the history
model:
  main: [say: Shared past.]
  copy: [say: Own future.]
steps:
  - turn: One.
  - wait: turn/completed
  - request: { method: thread/fork, params: { threadId: $main }, name: copy }
  - turn: { say: Two., thread: copy }
  - wait: { method: turn/completed, thread: copy }
  - expect:
      rule: KID-4
      sessions: [main, copy]
      kind: agentMessage
      messages:
        - { thread: main, text: Shared past. }
        - { thread: copy, text: Shared past., ownerThreadId: null }
        - { thread: copy, text: Own future. }
app:
  rule: THR-4
  why: A fork is a chat of its own, which begins with a copy of the history.
