title: A retry notice does not end the turn, and the message that it cut off never completes
config: { model_providers.mock.stream_max_retries: 2 }
model:
  main:
    - [delta: "Here is ", cut]
    - say: Here is the answer.
steps:
  - turn: Answer.
  - wait: { method: error, frame: { params: { willRetry: true } } }
  - expect: { rule: TURN-3, turns: [{ phase: running, error: null }] }
  - wait: turn/completed
  - read: main
  - expect:
      rule: [TURN-3, TURN-7, MSG-4, MSG-6]
      turns: [{ phase: completed, error: null }]
      kind: agentMessage
      messages: [{ status: unfinished, text: "Here is " }, { status: completed, text: Here is the answer. }]
check:
  rule: TURN-3
  why: An error with willRetry is a notice, and the turn goes on.
  reply: Here is the answer.
