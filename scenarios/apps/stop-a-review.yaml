title: The user stops a review that another client began
transport: ws
model:
  main: [say: It is written.]
  reviewer: [gate: never]
steps:
  - turn: Write it.
  - wait: turn/completed
  - client: other
  - resume: main
  - request:
      method: review/start
      params: { threadId: $main, target: { type: custom, instructions: Play the lane reviewer. } }
  - reach: never
  - client: main
  - wait: turn/started
  - wait: turn/started
  - interrupt: main
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: completed }, { phase: canceled }, { phase: canceled }] }
app:
  rule: [TURN-2, REQ-5]
  why: A review starts under one turn id, and ends under another.
