title: Interrupting a review cancels both of its turns
model:
  reviewer: [gate: never]
steps:
  - start: main
  - request:
      method: review/start
      params: { threadId: $main, target: { type: custom, instructions: Play the lane reviewer. } }
  - wait: turn/started
  - reach: never
  - interrupt: main
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: canceled }, { phase: canceled }] }
app:
  rule: [THR-6, REQ-5]
  why: A review starts under one turn id, and ends under another.
