title: The result of skills/list has a scope that no release has yet
from: settings-are-read
derive:
  - edit:
      at: { reply_to: skills/list }
      set:
        /result/data/*/skills/*/scope: fleet
check:
  rule: UNK-3
  why: Codex adds values in most releases.
  reply: All is set up.
