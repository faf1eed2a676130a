title: Input that was lost in a death stays ahead of the turns that history brings later
plan:
  codex: 0.142.5
  steps: [send, die, reconnect, send, die after 2, reconnect, other-send, drop after 1, reconnect]
