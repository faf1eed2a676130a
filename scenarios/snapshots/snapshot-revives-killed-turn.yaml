title: A killed turn reads as in progress while a later one runs, and stays ended
transport: ws
model:
  main:
    - gate: killed
    - gate: never
steps:
  - turn: First.
  - reach: killed
  - restart: kill
  - resume: main
  - turn: Second.
  - reach: never
  - read: { reply: later }
  - wait:
      reply_to: thread/read
      frame: { result: { thread: { turns: [{ status: inProgress }, { status: inProgress }] } } }
  - expect: { rule: TURN-5, turns: [{ phase: canceled }, { phase: running }] }
  - client: fresh
  - resume: main
  - expect: { rule: TURN-5, turns: [{ phase: canceled }, { phase: running }] }
