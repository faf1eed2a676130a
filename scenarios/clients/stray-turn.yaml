title: A turn starts and speaks on a thread that is not this client's
from: plain-turn
derive:
  - insert:
      after: { method: item/completed, item: agentMessage }
      server:
        - method: turn/started
          params: { threadId: &stranger 99999999-0000-7000-8000-000000000001, turn: { id: stray, items: [], status: inProgress, error: null } }
        - method: item/completed
          params: { threadId: *stranger, turnId: stray, completedAtMs: 0, item: { type: agentMessage, id: msg_stray, text: A stranger speaks. } }
check:
  rule: TURN-9
  why: A connection can carry other threads' turns, so every frame must be told apart by its thread.
  reply: Hello from the model.
  never: stranger
