title: The result of model/list has values that no release has yet
from: settings-are-read
derive:
  - edit:
      at: { reply_to: model/list }
      set:
        /result/data/*/inputModalities/-: scent
        /result/data/*/supportedReasoningEfforts/-: { reasoningEffort: glacial, description: Takes all day }
check:
  rule: UNK-3
  why: Each new model brings new values.
  reply: All is set up.
