title: A child of agents-v2 ends between its parent's turns, and the model reads that after a command
plan:
  codex: 0.177.3
  steps: [agents-v2, send, spawn main ant, end, say ant, end ant, send, run, end]
