title: Code keeps its lines in deltas and in history
plan:
  codex: 0.142.5
  steps: [send-code, say-code, stream-code, stream-code, finish, say-markdown, stream-code, retry, end, die, skip-reconnect, send, run, quiet, end]
