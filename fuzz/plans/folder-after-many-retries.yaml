title: A turn outlives six retries, and is granted a folder
plan:
  codex: 0.177.3
  steps: [send-often, retry-often, ask-folder, decline, ask-folder, accept, ask, accept, end, die, reconnect]
