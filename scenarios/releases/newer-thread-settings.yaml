title: The result of thread/start has a policy, a reviewer and a sandbox that no release has yet
from: plain-turn
derive:
  - edit:
      at: { reply_to: thread/start }
      set:
        /result/approvalPolicy: on-second-thought
        /result/approvalsReviewer: committee
        /result/sandbox: { type: hermetic }
        /result/reasoningEffort: glacial
check:
  rule: UNK-3
  why: Codex adds values in most releases.
  reply: Hello from the model.
