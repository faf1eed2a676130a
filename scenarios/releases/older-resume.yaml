# Codex 0.110.0 lacks these members.
title: The result of thread/resume lacks what older releases lack
from: turn-after-restart
derive:
  - edit:
      at: { reply_to: thread/resume }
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
        - /result/thread/turns/*/completedAt
        - /result/thread/turns/*/durationMs
        - /result/thread/turns/*/startedAt
app:
  rule: UNK-3
  why: An older codex sends fewer members.
