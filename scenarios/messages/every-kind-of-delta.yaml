title: Each kind of delta makes its row if need be, and none changes a completed text
synthetic: true
steps:
  - server: { method: thread/started, params: { thread: { id: main } } }
  - server: { method: item/plan/delta, params: { threadId: main, turnId: u, itemId: p, delta: Plan. } }
  - server: { method: item/commandExecution/outputDelta, params: { threadId: main, turnId: u, itemId: c, delta: Out. } }
  - server: { method: item/fileChange/outputDelta, params: { threadId: main, turnId: u, itemId: f, delta: Diff. } }
  - server: { method: item/reasoning/textDelta, params: { threadId: main, turnId: u, itemId: r, contentIndex: 0, delta: Raw } }
  - server: { method: item/reasoning/textDelta, params: { threadId: main, turnId: u, itemId: r, contentIndex: 0, delta: . } }
  - server: { method: item/reasoning/textDelta, params: { threadId: main, turnId: u, itemId: r, contentIndex: 1, delta: More. } }
  - expect:
      rule: [MSG-3, TURN-6]
      turns: [{ phase: running }]
      messages:
        - { kind: plan, text: Plan., status: inProgress, item: p }
        - { kind: commandExecution, text: Out. }
        - { kind: fileChange, text: Diff. }
        - { kind: reasoning, text: "Raw.\n\nMore." }
  - server: { method: item/reasoning/summaryTextDelta, params: { threadId: main, turnId: u, itemId: r, summaryIndex: 0, delta: Short. } }
  - server: { method: item/reasoning/textDelta, params: { threadId: main, turnId: u, itemId: r, contentIndex: 1, delta: Hidden. } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: plan, id: p, text: Final., status: inProgress } } }
  - server: { method: item/plan/delta, params: { threadId: main, turnId: u, itemId: p, delta: Stray. } }
  - server: { method: turn/completed, params: { threadId: main, turn: { id: u, status: completed } } }
  - server: { method: item/commandExecution/outputDelta, params: { threadId: main, turnId: u, itemId: c, delta: Late. } }
  - server: { method: item/started, params: { threadId: main, turnId: u, item: { type: contextCompaction, id: k } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: reasoning, id: s, summary: [], content: [A., B.] } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: collabAgentToolCall, id: w, status: interrupted } } }
  - expect:
      rule: [MSG-3, TURN-7]
      turns: [{ phase: completed }]
      messages:
        - { text: Final., status: completed }
        - { text: Out.Late., status: unfinished }
        - { status: unfinished }
        - { text: Short. }
        - { kind: contextCompaction, status: unfinished }
        - { text: "A.\n\nB." }
        - { kind: collabAgentToolCall, status: unfinished }
