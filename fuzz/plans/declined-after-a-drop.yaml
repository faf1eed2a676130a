title: A command that is declined after its thread has had no client never completes
plan:
  codex: 0.142.5
  steps: [send, ask, drop, reconnect, decline, end]
