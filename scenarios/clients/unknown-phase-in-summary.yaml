title: The items inside turn/completed have a phase that nobody knows
from: plain-turn
derive:
  - edit:
      at: turn/completed
      set:
        /params/turn/items: [{ type: agentMessage, id: msg_main_1_1, text: Hello from the model., phase: whisper }]
check:
  rule: [UNK-3, TURN-2]
  why: A new value inside turn/completed must not cost the client the end of the turn.
  reply: Hello from the model.
