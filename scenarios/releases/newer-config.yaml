title: The result of config/read has a value that no release has yet
from: settings-are-read
derive:
  - edit:
      at: { reply_to: config/read }
      set:
        /result/config/model_verbosity: epic
check:
  rule: UNK-3
  why: Codex adds values in most releases.
  reply: All is set up.
