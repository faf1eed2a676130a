title: A resume of a running turn shows a declined command only where history keeps one
plan:
  steps:
    - send
    - ask
    - decline
    - drop
    - reconnect
