title: When compaction fails at the start of a turn, 0.142.5 loses the user's message
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [say: A long reply., usage: 90000]
    - fail: invalid_prompt
steps:
  - turn: First.
  - wait: turn/completed
  - turn: Second.
  - wait: turn/completed
  - expect: { rule: CMP-2, turns: [{ phase: completed }, { phase: failed }] }
  - when:
      codex: "<0.177"
      steps:
        - expect: { rule: MSG-5, kind: userMessage, messages: [{}, { text: Second., status: undelivered }] }
  - when:
      codex: ">=0.177"
      steps:
        - expect: { rule: MSG-1, kind: userMessage, messages: [{}, { text: Second., status: completed }] }
