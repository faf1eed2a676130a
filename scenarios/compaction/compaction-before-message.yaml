title: Compaction at the start of a turn comes before the echo of the user's message
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [say: A long reply., usage: 90000]
    - summary: There was a long reply.
    - say: A short reply.
steps:
  - turn: First.
  - wait: turn/completed
  - turn: Second.
  - wait: { method: item/started, item: contextCompaction }
  - expect: { rule: CMP-1, turns: [{ phase: completed }, { phase: compacting }] }
  - wait: turn/completed
  - read: main
  - expect:
      rule: [CMP-1, MSG-1, MSG-4]
      turns: [{ phase: completed }, { phase: completed }]
      messages:
        - { text: First. }
        - { text: A long reply. }
        - { text: Second., status: completed, turn: main/2 }
        - { kind: contextCompaction, status: completed, turn: main/2 }
        - { text: A short reply. }
app:
  needs: messages
