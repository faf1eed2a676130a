title: A second turn/start during a turn settles with that turn
model:
  main:
    - [say: Going left., gate: steered]
    - say: Going right.
steps:
  - turn: Go left.
  - wait: { method: item/completed, item: agentMessage }
  - turn: No, go right.
  - release: steered
  - wait: turn/completed
check:
  rule: TURN-6
  why: The id that a second turn/start returns may never start, so nothing may wait for it.
  reply: Going right.
  needs: steer
