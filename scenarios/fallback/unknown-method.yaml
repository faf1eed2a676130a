title: An unknown notification is counted, an unknown request is refused, and the turn goes on
model:
  main:
    - say: Nothing was lost.
steps:
  - turn: Say something.
  - wait: turn/completed
  - expect:
      rule: [UNK-1, UNK-2]
      turns: [{ phase: completed }]
      messages: [{ kind: userMessage }, { kind: agentMessage, text: Nothing was lost. }]
      approvals: []
      sends: [{ id: "7", error: { code: -32601 } }]
      method: [future/thing, item/future/requestApproval, turn/completedV2]
      degraded:
        - { reason: unknownMethod, method: future/thing, count: 2 }
        - { reason: unknownMethod, method: item/future/requestApproval, count: 1 }
        - { reason: unknownMethod, method: turn/completedV2, count: 1 }
derive:
  - insert:
      after: item/agentMessage/delta
      server:
        - { method: future/thing }
        - { method: future/thing, params: { threadId: $main, turnId: $main/1, delta: stray } }
        - method: turn/completedV2
          params: { threadId: $main, turn: { id: $main/1, status: failed } }
        - id: "7"
          method: item/future/requestApproval
          params: { threadId: $main, turnId: $main/1, itemId: x }
