title: The client interrupts a turn in mid-message
model:
  main:
    - [delta: Half a thou, gate: never]
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - interrupt: main
  - wait: turn/completed
check:
  rule: TURN-2
  why: An interrupted turn ends with a message that never completes.
  status: interrupted
  needs: interrupt
