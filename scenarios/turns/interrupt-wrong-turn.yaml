title: An interrupt that names no running turn is refused, and the turn runs on
model:
  main:
    - [gate: refused, say: Still running.]
steps:
  - turn: Answer.
  - wait: turn/started
  - interrupt: { params: { turnId: no-such-turn }, reply: error }
  - expect: { rule: [TURN-1, TURN-6], turns: [{ phase: running }] }
  - release: refused
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: completed }] }
