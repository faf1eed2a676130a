title: After a resume in the middle of a message, deltas go on with a hole that the completion mends
transport: ws
model:
  main:
    - trickle: One two three four.
steps:
  - turn: Count.
  - reach: main # Any earlier, codex may not have saved the thread, and refuses the resume.
  - client: watcher
  - resume: main
  - client: main
  - interleave: [main]
  - disconnect
  - client: watcher
  - wait: item/agentMessage/delta
  - interleave: [main]
  - client: main
  - resume: main
  - interleave: [main]
  - expect:
      rule: [MSG-4, TURN-4]
      turns: [{ phase: running }]
      messages: [{ kind: userMessage }, { kind: agentMessage, status: inProgress }]
  - release: main
  - wait: turn/completed
  - expect:
      rule: MSG-3
      messages: [{}, { status: completed, text: One two three four. }]
  - client: watcher
  - wait: turn/completed
