# Codex 0.110.0 lacks these members.
title: The result of thread/start lacks what older releases lack
from: plain-turn
derive:
  - edit:
      at: { reply_to: thread/start }
      remove:
        - /result/activePermissionProfile
        - /result/approvalsReviewer
        - /result/instructionSources
        - /result/multiAgentMode
        - /result/runtimeWorkspaceRoots
        - /result/disabledPluginIds
        - /result/thread/forkedFromId
        - /result/thread/parentThreadId
        - /result/thread/recencyAt
        - /result/thread/sessionId
        - /result/thread/threadSource
        - /result/thread/historyMode
        - /result/thread/originator
        - /result/thread/projectId
check:
  rule: UNK-3
  why: An older codex sends fewer members.
  reply: Hello from the model.
