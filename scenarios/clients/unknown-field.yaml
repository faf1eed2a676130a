title: Known frames have fields that nobody knows
from: plain-turn
derive:
  - edit: { at: { reply_to: thread/start }, set: { /result/mood: calm, /result/thread/mood: calm } }
  - edit: { at: { reply_to: turn/start }, set: { /result/turn/mood: calm } }
  - edit: { at: item/agentMessage/delta, set: { /params/mood: calm, /sequence: 1 } }
  - edit: { at: item/completed, set: { /params/item/mood: { calm: [1] } } }
  - edit:
      at: turn/completed
      set:
        /params/turn/mood: calm
        /params/turn/items: [{ type: agentMessage, id: msg_main_1_1, text: Hello from the model., mood: calm }]
check:
  rule: UNK-3
  why: Codex adds fields in most releases, so they must be passed over.
  reply: Hello from the model.
  seen: true
