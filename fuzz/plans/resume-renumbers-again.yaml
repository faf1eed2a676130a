title: A resume counts items from 1 again in a turn that runs or was stopped
plan:
  codex: 0.142.5
  steps: [send, say, end, send, say, stop, drop, reconnect, send, say, drop, reconnect, end]
