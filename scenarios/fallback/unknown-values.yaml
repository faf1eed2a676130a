title: An unknown item type, field or enum value costs only itself
model:
  main:
    - [say: Before., exec: echo ran]
    - say: After.
steps:
  - turn: Answer.
  - wait: turn/completed
  - expect:
      rule: UNK-3
      turns: [{ phase: completed }]
      messages:
        - { kind: userMessage }
        - { text: Before., status: completed, detail: { phase: whisper, mood: calm } }
        - { kind: commandExecution, status: completed, detail: { status: vanished } }
        - { kind: hologram, status: completed, text: "", detail: { shape: cube } }
        - { text: After. }
      reason: [unknownValue, malformed]
      degraded: [{ reason: unknownValue, method: item/completed, value: hologram, count: 1 }]
derive:
  - edit:
      at: { method: item/completed, item: agentMessage, nth: 1 }
      set: { /params/item/phase: whisper, /params/item/mood: calm, /params/completedAtMs: soon, /extra: 1 }
  - edit: { at: { method: item/completed, item: commandExecution }, set: { /params/item/status: vanished } }
  - insert:
      after: { method: item/completed, item: commandExecution }
      server:
        - method: item/completed
          params: { threadId: $main, turnId: $main/1, item: { type: hologram, id: h1, shape: cube } }
