title: The result of thread/start has values that no release has yet
from: plain-turn
derive:
  - edit:
      at: { reply_to: thread/start }
      set:
        /result/thread/source: wristwatch
        /result/thread/threadSource: wristwatch
check:
  rule: UNK-3
  why: Codex adds values in most releases.
  reply: Hello from the model.
