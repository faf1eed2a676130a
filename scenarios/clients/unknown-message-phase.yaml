title: The reply has a phase that nobody knows
from: plain-turn
derive:
  - edit: { at: { method: item/started, item: agentMessage }, set: { /params/item/phase: whisper } }
  - edit: { at: { method: item/completed, item: agentMessage }, set: { /params/item/phase: whisper } }
check:
  rule: UNK-3
  why: A new value in a message's phase must not cost the client its text.
  reply: Hello from the model.
