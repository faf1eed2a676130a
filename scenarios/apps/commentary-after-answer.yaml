title: Commentary comes before the final answer, and more after it
model:
  main:
    - [phase: commentary, say: Let me check., exec: echo checked]
    - [phase: final_answer, say: It is 42., phase: commentary, say: Tidying up now.]
steps:
  - turn: What is it?
  - wait: turn/completed
  - expect:
      rule: MSG-9
      kind: agentMessage
      messages: [{ detail: { phase: commentary } }, { status: completed, text: It is 42. }, { detail: { phase: commentary } }]
app:
  rule: MSG-9
  why: The last message of a turn may be commentary, and is then not its answer.
