title: The completed text replaces the streamed text
model:
  main:
    - [delta: A first draft, done: The final text.]
steps:
  - turn: Answer.
  - wait: item/agentMessage/delta
  - expect: { rule: MSG-3, messages: [{}, { text: A first draft }] }
  - wait: turn/completed
  - expect: { rule: MSG-3, messages: [{}, { status: completed, text: The final text. }] }
check:
  rule: MSG-3
  why: The text in item/completed replaces what was streamed.
  reply: The final text.
  never: A first draft
  needs: replace
