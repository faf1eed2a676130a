title: Closing a child that is still running leaves nothing of it in progress
model:
  main:
    - spawn: ant
    - [gate: speaking, call: { tool: close_agent, args: { target: $ant } }]
    - say: I closed it.
  ant: [[delta: Ants m, gate: never]]
steps:
  - turn: Start a helper, then close it.
  - wait: { method: item/agentMessage/delta, thread: ant }
  - release: speaking
  - wait: { method: turn/completed, thread: ant }
  - wait: turn/completed
  - expect:
      rule: [KID-3, KID-7, TURN-7]
      threads: [{ phase: completed }, { phase: canceled }]
      kind: agentMessage
      messages: [{ ownerThreadId: ant, status: unfinished }, { text: I closed it. }]
