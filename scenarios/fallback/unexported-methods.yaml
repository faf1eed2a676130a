title: Methods that the stable export lacks, or both exports, can be called
model:
  main:
    - say: A reply.
steps:
  - turn: Answer.
  - wait: turn/completed
  - request: collaborationMode/list
  - request: { method: getConversationSummary, params: { conversationId: $main } }
  - request: getAuthStatus
  # The workspace is no repository. An unknown method would be refused in other words.
  - request: { method: gitDiffToRemote, params: { cwd: . }, reply: later }
  - wait: { reply_to: gitDiffToRemote, frame: { error: { message: { contains: git diff } } } }
  - expect:
      rule: UNK-6
      turns: [{ phase: completed }]
      reason: [malformed, unhandledRequest]
      degraded: []
app:
  skip: its point is requests that no action of a user calls for
