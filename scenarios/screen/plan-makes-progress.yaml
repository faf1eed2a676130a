title: A plan is updated during its turn, and the next turn has none
config: { tools.update_plan.enabled: true }
model:
  main:
    - call: { tool: update_plan, args: { plan: [{ step: Measure the wall, status: in_progress }, { step: Cut the board, status: pending }] } }
    - - say: I am measuring.
      - gate: measured
      - call:
          tool: update_plan
          args: { plan: [{ step: Measure the wall, status: completed }, { step: Cut the board, status: in_progress }, { step: Sand it, status: pending }] }
    - [delta: "I am ", gate: cut, say: cutting.]
    - [delta: "You are ", gate: thanked, say: welcome.]
steps:
  - turn: Build a shelf.
  - wait: { method: item/completed, item: agentMessage }
  - expect: &running { rule: TURN-13, turns: [{ phase: running }] }
  - release: measured
  - wait: { method: item/agentMessage/delta, frame: { params: { delta: "I am " } } }
  - expect: *running
  - release: cut
  - wait: turn/completed
  - turn: Thank you.
  - wait: { method: item/agentMessage/delta, frame: { params: { delta: "You are " } } }
  - expect: { rule: TURN-13, turns: [{ phase: completed }, { phase: running }] }
  - release: thanked
  - wait: turn/completed
app:
  rule: TURN-13
  needs: steps
  why: Each update has the whole plan, and takes the place of the one before.
