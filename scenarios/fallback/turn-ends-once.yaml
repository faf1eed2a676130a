title: A status that nobody knows still ends the turn, and a second end changes nothing
model:
  main:
    - say: A reply.
steps:
  - turn: Answer.
  - wait: turn/completed
  - expect:
      rule: [TURN-2, UNK-3]
      turns: [{ phase: failed, error: null }]
      reason: unknownValue
      degraded: [{ value: parked, count: 1 }]
derive:
  - edit: { at: turn/completed, set: { /params/turn/status: parked } }
  - insert:
      after: turn/completed
      server:
        - method: turn/completed
          params: { threadId: $main, turn: { id: $main/1, status: completed, items: [] } }
        - method: error
          params: { threadId: $main, turnId: $main/1, willRetry: false, error: { message: Too late. } }
