title: The user closes the app in the middle of a turn
model:
  main:
    - [delta: Half a thou, gate: never]
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
app:
  rule: WIRE-8
  why: Codex runs until its stdin closes or it is killed, so an app must see to one of those.
  closes: true
