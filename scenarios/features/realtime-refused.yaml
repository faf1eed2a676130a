title: A voice conversation that cannot start fails by a notification, and is no turn
config:
  features.realtime_conversation: true
  experimental_realtime_ws_base_url: $model
  experimental_realtime_webrtc_call_base_url: $model
steps:
  - start: main
  - request: { method: thread/realtime/start, params: { threadId: $main, outputModality: audio } }
  - wait: thread/realtime/error
  - request: { method: thread/realtime/stop, params: { threadId: $main } }
  - wait: thread/realtime/closed
  - expect: { rule: TURN-1, threads: [{ phase: idle }], turns: [], messages: [] }
