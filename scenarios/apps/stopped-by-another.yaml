title: Another client interrupts the turn
transport: ws
model:
  main:
    - [delta: Half a thou, gate: never]
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - client: other
  - resume: main
  - interrupt: main
  - client: main
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: canceled }] }
check:
  rule: TURN-2
  why: A turn that this client did not stop can still end as interrupted, and that is no success.
  status: [interrupted, failed, error]
