title: A thread is opened whose last message is commentary
model:
  main:
    - [phase: final_answer, say: It is 42., phase: commentary, say: Tidying up now.]
steps:
  - turn: What is it?
  - wait: turn/completed
  - stop: eof
  - client: fresh
  - resume: main
  - expect: { rule: MSG-9, kind: agentMessage, messages: [{ text: It is 42. }, { detail: { phase: commentary } }] }
