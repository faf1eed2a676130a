title: Another model answers, and the turn gets notices about its safety
model:
  main:
    - - headers: { openai-model: other-model }
      - event: { type: response.metadata, metadata: { openai_verification_recommendation: [trusted_access_for_cyber] } }
      - event: { type: response.metadata, metadata: { openai_chatgpt_moderation_metadata: { presentation: inline } } }
      - event: { type: response.metadata, safety_buffering: { use_cases: [cyber], reasons: [user_risk] } }
      - say: Here is the answer.
steps:
  - turn: Scan my network.
  - wait: model/rerouted
  - wait: model/verification
  - wait: turn/moderationMetadata
  - wait: model/safetyBuffering/updated
  - wait: turn/completed
  - expect: { rule: TURN-3, turns: [{ phase: completed }], messages: [{}, { text: Here is the answer. }] }
check:
  rule: TURN-3
  why: A notice about the model, and the warning that comes with it, ends no turn.
  reply: Here is the answer.
