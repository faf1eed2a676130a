title: Notifications that nobody knows come during a turn
from: plain-turn
derive:
  - insert:
      after: item/agentMessage/delta
      server:
        - { method: future/thing, params: { level: 3 } }
        - { method: future/bare }
        - { method: turn/completedSoon, params: { threadId: $main, turnId: $main/1 } }
        - { method: item/future/delta, params: { threadId: $main, turnId: $main/1, itemId: f1, delta: Stray } }
check:
  rule: UNK-1
  why: A notification that the client does not know must change nothing.
  reply: Hello from the model.
  never: Stray
  seen: true
