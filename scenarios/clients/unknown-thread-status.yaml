title: A thread takes a status that nobody knows
from: plain-turn
derive:
  - insert:
      after: item/agentMessage/delta
      server:
        - { method: thread/status/changed, params: { threadId: $main, status: { type: active, activeFlags: [musing] } } }
        - { method: thread/status/changed, params: { threadId: $main, status: { type: hibernating } } }
check:
  rule: UNK-3
  why: A new value in a thread's status says nothing of its turn.
  reply: Hello from the model.
