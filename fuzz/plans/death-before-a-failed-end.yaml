title: History may have the end of a failed turn that the client never heard
plan:
  codex: 0.142.5
  steps: [send, fail, die after 2, reconnect]
