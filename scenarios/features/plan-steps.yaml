title: The model keeps a list of steps, which is no item and no reply
config: { tools.update_plan.enabled: true }
model:
  main:
    - call: { tool: update_plan, args: { explanation: Two things to do., plan: [{ step: Measure, status: in_progress }, { step: Cut, status: pending }] } }
    - say: I have measured.
steps:
  - turn: Build a shelf.
  - wait: turn/plan/updated
  - wait: turn/completed
  - expect: { rule: MSG-9, turns: [{ phase: completed }], messages: [{}, { text: I have measured. }] }
check:
  rule: MSG-9
  why: The steps of turn/plan/updated show progress. They are not the plan of plan mode, and not the reply.
  reply: I have measured.
