title: A reasoning summary streams in parts, and reads the same when it completes
model:
  main:
    - [think: [First thought., Second thought.], say: Done.]
steps:
  - turn: Think.
  - wait: { method: item/reasoning/summaryTextDelta, frame: { params: { summaryIndex: 1 } } }
  - expect:
      rule: MSG-3
      messages: [{}, { kind: reasoning, status: inProgress, text: "First thought.\n\nSecond thought." }]
  - wait: turn/completed
  - expect:
      rule: MSG-3
      messages: [{}, { status: completed, text: "First thought.\n\nSecond thought." }, {}]
check:
  rule: MSG-3
  why: Reasoning is an item of its own, and is no part of the reply.
  reply: Done.
  never: thought
