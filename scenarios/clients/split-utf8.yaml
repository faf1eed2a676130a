title: A character is cut in two between writes
from: plain-turn
derive:
  - replace: { text: model., with: "naïve 模型 🦀." }
  - deliver: split_characters
check:
  rule: WIRE-1
  why: A read can end inside a character, so bytes are decoded only as a whole line.
  reply: Hello from the naïve 模型 🦀.
  racy: true
