# Codex 0.110.0 lacks these members.
title: The result of initialize has only userAgent
from: plain-turn
derive:
  - edit:
      at: { reply_to: initialize }
      remove:
        - /result/codexHome
        - /result/platformFamily
        - /result/platformOs
check:
  rule: UNK-3
  why: An older codex sends fewer members.
  reply: Hello from the model.
