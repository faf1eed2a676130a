title: Lines that are not frames, and frames without their ids, change nothing
model:
  main:
    - say: Nothing was lost.
steps:
  - turn: Answer.
  - wait: turn/completed
  - expect:
      rule: [UNK-4, WIRE-6]
      turns: [{ phase: completed }]
      messages: [{}, { text: Nothing was lost. }]
      approvals: []
      sends: [{ id: 5, error: { code: -32602 } }]
      reason: malformed
      degraded:
        - { method: null, count: 4 }
        - { method: item/agentMessage/delta, count: 1 }
        - { method: item/commandExecution/requestApproval, count: 1 }
        - { method: turn/completed, count: 1 }
derive:
  - insert:
      after: item/agentMessage/delta
      server:
        - not json at all
        - '{"method": "turn/completed", "params": {'
        - ""
        - [1, 2]
        - { id: 4 }
        - { method: turn/completed, params: { threadId: $main, turn: 7 } }
        - { method: item/agentMessage/delta, params: { threadId: $main, turnId: $main/1, delta: x } }
        - { id: 5, method: item/commandExecution/requestApproval, params: [] }
      stderr:
        - ERROR something failed
        - '{"method":"turn/completed","params":{}}'
app:
  skip: its frames lack their ids, which is so for no codex
