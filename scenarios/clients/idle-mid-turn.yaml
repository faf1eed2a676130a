title: The thread's status is idle for a moment before the reply
from: plain-turn
derive:
  - insert:
      after: { method: item/completed, item: userMessage }
      server:
        - { method: thread/status/changed, params: { threadId: $main, status: { type: idle } } }
        - { method: thread/status/changed, params: { threadId: $main, status: { type: active, activeFlags: [] } } }
check:
  rule: TURN-3
  why: A thread's status says nothing of how its turn stands; only turn/completed ends that.
  reply: Hello from the model.
