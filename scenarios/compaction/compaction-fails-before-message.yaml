title: When compaction fails at the start of a turn, the user's message is echoed or lost, and stays visible either way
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
      needs: { behaviour: echoes-despite-compaction }
      steps:
        - expect: { rule: MSG-1, kind: userMessage, messages: [{}, { text: Second., status: completed }] }
      else:
        - expect: { rule: MSG-5, kind: userMessage, messages: [{}, { text: Second., status: undelivered }] }
