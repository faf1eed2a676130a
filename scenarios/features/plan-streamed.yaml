title: In plan mode a plan streams, and its deltas and its item add up to one reply
model:
  main:
    - [delta: "<proposed_plan>\nFirst measure.\n", gate: more, say: "Then cut.\n</proposed_plan>"]
steps:
  - turn:
      say: Make a plan.
      params: { collaborationMode: { mode: plan, settings: { model: mock-model } } }
  - wait: item/plan/delta
  - expect: { rule: MSG-3, kind: plan, messages: [{ status: inProgress, text: "First measure.\n" }] }
  - release: more
  - wait: turn/completed
  - expect: { rule: MSG-9, kind: plan, messages: [{ status: completed, text: "First measure.\nThen cut.\n" }] }
check:
  rule: MSG-9
  why: A plan streams under item/plan/delta, and its completed item replaces what was streamed.
  reply: [First measure., Then cut.]
  needs: plan
