title: When a retry reuses the message's id, item/started repeats and the text starts again
config: { model_providers.mock.stream_max_retries: 2 }
model:
  main:
    - [id: msg_same, delta: "First try ", cut]
    - [id: msg_same, say: Second try.]
steps:
  - turn: Answer.
  - wait: { method: item/agentMessage/delta, frame: { params: { delta: "Second " } } }
  - expect: { rule: MSG-3, kind: agentMessage, messages: [{ status: inProgress, text: "Second " }] }
  - wait: turn/completed
  - expect: { rule: MSG-3, kind: agentMessage, messages: [{ status: completed, text: Second try. }] }
