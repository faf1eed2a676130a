title: A resume counts the tokens of a response that still waits for its approval
plan:
  codex: 0.142.5
  steps: [send, run, ask, drop, reconnect, accept, end]
