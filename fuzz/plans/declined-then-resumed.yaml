title: A resume of a running turn shows a declined command only where history keeps one
plan:
  codex: 0.142.5
  steps:
    - send
    - ask
    - decline
    - drop
    - reconnect
