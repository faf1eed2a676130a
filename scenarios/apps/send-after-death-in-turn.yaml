title: The server dies in a turn, and the user sends again without reconnecting
model:
  main:
    - [delta: Half a thou, gate: never]
    - say: A whole thought.
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - restart: kill
  - resume: main
  - turn: Try once more.
  - wait: turn/completed
app:
  rule: TURN-11
  why: After its server's death an app must run the next prompt, or say that it cannot and take it after a reconnect.
  sends_again: after_death
