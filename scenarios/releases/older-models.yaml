# Codex 0.110.0 lacks these members.
title: The result of model/list lacks what older releases lack
from: settings-are-read
derive:
  - edit:
      at: { reply_to: model/list }
      remove:
        - /result/data/*/additionalSpeedTiers
        - /result/data/*/defaultServiceTier
        - /result/data/*/serviceTiers
        - /result/data/*/availableAccessPrograms
        - /result/data/*/modelSpecialty
        - /result/data/*/multiAgentVersion
check:
  rule: UNK-3
  why: An older codex sends fewer members.
  reply: All is set up.
