title: Another client archives the thread in the middle of a turn
transport: ws
model:
  main:
    - [delta: Half a thou, gate: never]
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - client: other
  - request: { method: thread/archive, params: { threadId: $main } }
  - client: main
  - wait: thread/archived
  - expect: { rule: TURN-2, turns: [{ phase: canceled }] }
check:
  rule: TURN-2
  why: Archiving a thread interrupts its turn, and that is no success.
  status: [interrupted, failed, error]
