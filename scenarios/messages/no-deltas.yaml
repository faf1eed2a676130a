title: A message can complete with no delta
model:
  main:
    - done: All at once.
steps:
  - turn: Answer.
  - wait: turn/completed
  - expect: { rule: MSG-3, messages: [{}, { status: completed, text: All at once. }] }
check:
  rule: MSG-3
  why: A message need not stream, so its text must be taken from item/completed.
  reply: All at once.
