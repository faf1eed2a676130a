title: A review starts a second turn that codex never ends, so it ends with the review
model:
  reviewer: [[gate: reading, say: Looks fine.]]
steps:
  - start: main
  - request:
      method: review/start
      params: { threadId: $main, target: { type: custom, instructions: Play the lane reviewer. } }
  - wait: turn/started
  - expect: { rule: TURN-6, turns: [{ phase: running }, { id: main/1, phase: running }] }
  - release: reading
  - wait: turn/completed
  - expect:
      rule: TURN-2
      threads: [{ phase: completed }]
      turns: [{ phase: completed }, { phase: completed }]
      kind: [enteredReviewMode, exitedReviewMode]
      messages: [{ status: completed }, { status: completed, text: { contains: Looks fine. } }]
  - read: main
  - expect:
      rule: [TURN-5, MSG-4]
      turns: [{ phase: completed }, { phase: completed }]
      kind: [userMessage, enteredReviewMode, exitedReviewMode]
      messages: [{}, { kind: userMessage }, {}]
app:
  rule: THR-6
  why: A review starts under one turn id, and ends under another.
