title: History shows a killed turn as running to a client that never heard of it, and a later turn says that it is over
plan:
  codex: 0.177.3
  steps: [send second, other-send, die, reconnect, other-send, open]
