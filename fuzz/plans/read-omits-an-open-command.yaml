title: A read leaves out a command that waits, and a resume has it
plan:
  codex: 0.177.3
  steps: [send, ask, read, drop, reconnect, accept, end]
