title: The result of account/read has a plan that no release has yet
from: settings-are-read
derive:
  - edit:
      at: { reply_to: account/read }
      remove:
        - /result/userId
        - /result/workspaceRouting
      set:
        /result/account: { type: chatgpt, email: null, planType: galactic }
check:
  rule: UNK-3
  why: Codex adds plans in most releases, and an older one sends fewer members.
  reply: All is set up.
