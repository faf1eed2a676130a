title: A child of agents-v2 ends between its parent's turns
plan:
  codex: 0.177.3
  steps: [agents-v2, send, spawn main ant, end, say ant, end ant, send, end]
