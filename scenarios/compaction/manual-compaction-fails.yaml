title: A manual compaction fails, so its item never completes
model:
  main: [say: A reply., fail: invalid_prompt, say: Another reply.]
steps:
  - turn: First.
  - wait: turn/completed
  - compact: main
  - wait: turn/completed
  - expect: { rule: CMP-2, turns: [{ phase: completed }, { phase: failed }], kind: contextCompaction, messages: [{ status: unfinished }] }
  - turn: Second.
  - wait: turn/completed
  - expect: { rule: CMP-2, turns: [{}, {}, { phase: completed }] }
