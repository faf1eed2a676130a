title: A turn has six retries, and gets further after each
config: { model_providers.mock.stream_max_retries: 1 }
model:
  main: [cut, exec: echo 1, cut, exec: echo 2, cut, exec: echo 3, cut, exec: echo 4, cut, exec: echo 5, cut, say: It is all done.]
steps:
  - turn: Do five things.
  - wait: turn/completed
  - expect: { rule: TURN-3, turns: [{ phase: completed }] }
check:
  rule: TURN-3
  why: Codex counts retries for each request to the model, so a healthy turn can have any number.
  reply: It is all done.
