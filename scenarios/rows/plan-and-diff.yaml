title: A turn has its latest plan and diff, and the next turn starts with neither
config: { tools.update_plan.enabled: true }
model:
  main:
    - call: { tool: update_plan, args: { plan: [{ step: Write, status: in_progress }, { step: Check, status: pending }] } }
    - [gate: planned, patch: first.txt]
    - patch: second.txt
    - call: { tool: update_plan, args: { plan: [{ step: Write, status: completed }] } }
    - say: Both are written.
    - say: Nothing more.
steps:
  - turn: Write two files.
  - wait: turn/plan/updated
  - expect:
      rule: TURN-14
      turns: [{ plan: [{ text: Write, status: inProgress }, { text: Check, status: pending }], diff: null }]
  - release: planned
  - wait: turn/completed
  - turn: Anything else?
  - wait: turn/completed
  - expect:
      rule: TURN-14
      polled: true
      turns:
        - { plan: [{ text: Write, status: completed }], diff: { contains: b/second.txt } }
        - { plan: [], diff: null }
app:
  skip: its point is rows of the projection
