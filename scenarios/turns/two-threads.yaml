title: Two threads of one client are two sessions, each with its own counter
model:
  main: [trickle: First thread.]
  side: [trickle: Second thread.]
steps:
  - turn: One.
  - turn: { say: Two., thread: side }
  - interleave: [main, side, side]
  - wait: { method: turn/completed, thread: side }
  - expect:
      rule: [KID-4, CUR-1]
      sessions: [main, side]
      threads: [{ parent: null, phase: running }, { parent: null, phase: completed }]
      kind: agentMessage
      messages: [{ text: "First ", ownerThreadId: null }, { text: Second thread., ownerThreadId: null }]
app:
  rule: MSG-8
  why: One connection carries the frames of every chat.
  needs: messages
