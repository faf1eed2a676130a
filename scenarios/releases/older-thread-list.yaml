# Codex 0.110.0 lacks these members.
title: The result of thread/list lacks what older releases lack
from: settings-are-read
derive:
  - edit:
      at: { reply_to: thread/list }
      remove:
        - /result/backwardsCursor
        - /result/readStates
        - /result/data/*/forkedFromId
        - /result/data/*/parentThreadId
        - /result/data/*/recencyAt
        - /result/data/*/sessionId
        - /result/data/*/threadSource
        - /result/data/*/historyMode
        - /result/data/*/originator
        - /result/data/*/projectId
check:
  rule: UNK-3
  why: An older codex sends fewer members.
  reply: All is set up.
