title: Commentary comes before the final answer
model:
  main:
    - [phase: commentary, say: Let me check., exec: echo checked]
    - [phase: final_answer, say: It is 42.]
steps:
  - turn: What is it?
  - wait: turn/completed
  - expect:
      rule: MSG-9
      kind: agentMessage
      messages: [{ detail: { phase: commentary } }, { status: completed, text: It is 42. }]
check:
  rule: MSG-9
  why: A turn's first message may be commentary, and is then not its answer.
  reply: It is 42.
