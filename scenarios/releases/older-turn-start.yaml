# Codex 0.110.0 lacks these members.
title: The result of turn/start lacks what older releases lack
from: plain-turn
derive:
  - edit:
      at: { reply_to: turn/start }
      remove:
        - /result/turn/completedAt
        - /result/turn/durationMs
        - /result/turn/itemsView
        - /result/turn/startedAt
        - /result/turn/clientTurnId
        - /result/turn/rootTurnId
check:
  rule: UNK-3
  why: An older codex sends fewer members.
  reply: Hello from the model.
