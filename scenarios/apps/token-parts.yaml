title: A total of tokens is more than its input
from: token-totals
derive:
  - edit:
      at: { method: thread/tokenUsage/updated, nth: 2 }
      set: { /params/tokenUsage/total/inputTokens: 330, /params/tokenUsage/total/outputTokens: 70 }
app:
  rule: TOK-1
  why: The count is totalTokens, and none of its parts.
  needs: tokens
