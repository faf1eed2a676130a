title: Input during a manual compaction is lost or refused, and stays visible either way
model:
  main:
    - say: A reply.
    - [gate: summarising, summary: There was a reply.]
steps:
  - turn: First.
  - wait: turn/completed
  - compact: main
  - reach: summarising
  - when:
      needs: { behaviour: refuses-input-in-compaction }
      steps:
        - turn: { say: Second., reply: error }
        - release: summarising
        - wait: turn/completed
        - expect: { rule: MSG-5, kind: userMessage, messages: [{}, { status: failed }] }
      else:
        - turn: Second.
        # Codex warns about the model whenever it prepares a turn. The second is for this input.
        - wait: warning
        - wait: warning
        - release: summarising
        - wait: turn/completed
        - expect: { rule: MSG-5, kind: userMessage, messages: [{}, { status: undelivered }] }
  - expect: { rule: TURN-6, turns: [{ phase: completed }, { phase: completed }] }
