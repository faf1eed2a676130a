title: Steering abandons the message that is streaming
plan:
  codex: 0.177.3
  steps: [send, stream, steer, say, end]
