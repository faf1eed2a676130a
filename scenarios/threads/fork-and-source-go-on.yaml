title: A fork and its source each take a turn
model:
  main:
    - patch: notes.txt
    - say: The past is shared.
    - say: The source goes on.
  copy: [say: The fork goes its own way.]
steps:
  - turn: One question.
  - wait: turn/completed
  - request: { method: thread/fork, params: { threadId: $main }, name: copy }
  - turn: { say: Ask the fork., thread: copy }
  - wait: { method: turn/completed, thread: copy }
  - turn: Ask the source.
  - wait: turn/completed
  - expect:
      rule: THR-4
      thread: copy
      kind: agentMessage
      messages: [{ text: The past is shared. }, { text: The fork goes its own way. }]
app:
  why: From the fork on, each chat has only its own turns.
