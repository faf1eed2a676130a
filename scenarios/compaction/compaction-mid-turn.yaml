title: A turn goes from running to compacting, and back, before it completes
config: { model_auto_compact_token_limit: 50000 }
model:
  main:
    - [say: I will look first., exec: echo looked, usage: 90000]
    - summary: The agent has looked.
    - say: Here is the answer.
steps:
  - turn: Look and answer.
  - wait: { method: item/completed, item: commandExecution }
  - expect: { rule: TURN-1, turns: [{ phase: running }] }
  - wait: { method: item/started, item: contextCompaction }
  - expect: { rule: CMP-1, turns: [{ phase: compacting }], threads: [{ phase: compacting }] }
  - wait: { method: item/completed, item: contextCompaction }
  - expect: { rule: [CMP-1, CMP-2], turns: [{ phase: running }] }
  - wait: turn/completed
  - expect:
      rule: [CMP-1, CMP-2]
      turns: [{ phase: completed }]
      messages:
        - { kind: userMessage }
        - { kind: agentMessage, text: I will look first. }
        - { kind: commandExecution, status: completed }
        - { kind: contextCompaction, status: completed }
        - { kind: agentMessage, status: completed, text: Here is the answer. }
check:
  rule: CMP-2
  why: The end of a compaction is not the end of the turn around it.
  reply: Here is the answer.
