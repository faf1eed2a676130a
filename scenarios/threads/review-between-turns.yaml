title: The user asks for a review after a turn, and goes on after it
model:
  main:
    - say: It is written.
    - say: I have fixed that.
  reviewer: [[gate: reading, say: The second line has a typo.]]
steps:
  - turn: Write it.
  - wait: turn/completed
  - request:
      method: review/start
      params: { threadId: $main, target: { type: custom, instructions: Look for typos. Play the lane reviewer. } }
  - wait: { method: item/completed, item: userMessage, frame: { params: { item: { clientId: null } } } }
  - expect: { rule: THR-6, threads: [{ phase: running }] }
  - release: reading
  - wait: turn/completed
  - turn: Fix that.
  - wait: turn/completed
  - expect: { rule: THR-6, threads: [{ phase: completed }] }
app:
  why: A review starts under one turn id and ends under another, and its result comes in two items.
