title: The server is killed in mid-message, and its successor takes a new turn
model:
  main:
    - [delta: Half a thou, gate: never]
    - say: A whole thought.
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - restart: kill
  - resume: main
  - turn: Think aloud.
  - wait: turn/completed
check:
  rule: TURN-4
  why: A dead server sends no turn/completed, so its exit must end the wait.
  status: [completed, failed, interrupted, error]
  reply: A whole thought.
