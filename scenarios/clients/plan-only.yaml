title: In plan mode, a plan is all that a turn gives
model:
  main:
    - done: "<proposed_plan>\nFirst measure, then cut.\n</proposed_plan>"
steps:
  - turn:
      say: Make a plan.
      params: { collaborationMode: { mode: plan, settings: { model: mock-model } } }
  - wait: turn/completed
  - expect: { rule: MSG-9, kind: plan, messages: [{ status: completed, text: { contains: First measure } }] }
check:
  rule: MSG-9
  why: A plan is an item of its own type, and a turn that has only that has no other reply.
  reply: First measure, then cut.
  needs: plan
