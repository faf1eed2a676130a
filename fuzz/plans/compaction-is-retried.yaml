title: A compaction is tried again whatever its error
plan:
  codex: 0.142.5
  steps: [send, end, compact, fail, send, end]
