title: Codex starts a turn by itself, to work on a goal
config: { features.goals: true }
model:
  main:
    - say: First reply.
    - [say: Working on the goal., gate: go, call: { tool: update_goal, args: { status: complete } }]
    - say: The goal is met.
steps:
  - turn: One question.
  - wait: turn/completed
  - request: { method: thread/goal/set, params: { threadId: $main, objective: Tidy up. } }
  - wait: { method: item/completed, item: agentMessage, frame: { params: { item: { text: Working on the goal. } } } }
  - expect: { rule: TURN-9, turns: [{ phase: completed }, { phase: running }] }
  - release: go
  - wait: turn/completed
  - expect: { rule: TURN-9, turns: [{ phase: completed }, { phase: completed }] }
