title: The user stops a manual compaction, so its item never completes
model:
  main: [say: A reply., gate: never]
steps:
  - turn: First.
  - wait: turn/completed
  - compact: main
  - wait: { method: item/started, item: contextCompaction }
  - reach: never
  - interrupt: main
  - wait: turn/completed
  - expect: { rule: CMP-2, turns: [{ phase: completed }, { phase: canceled }], kind: contextCompaction, messages: [{ status: unfinished }] }
