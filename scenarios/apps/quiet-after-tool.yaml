title: A turn is quiet after each of two commands, for less than the deadline each time
model:
  main:
    - exec: echo one
    - [gate: one, exec: echo two]
    - [gate: two, say: Both have run.]
steps:
  - turn: Run both.
  - wait: { method: item/completed, item: commandExecution }
  - expect: &waiting { rule: TURN-10, turns: [{ phase: running }] }
  - release: one
  - wait: { method: item/completed, item: commandExecution }
  - expect: *waiting
  - release: two
  - wait: turn/completed
app:
  rule: TURN-10
  why: The model may think for long after a tool, and that is no cause to stop its turn.
  pause: 3500
