title: A turn has several token updates, each with a total and a last
model:
  main:
    - [exec: echo one, usage: 100]
    - [say: I am done., usage: 300]
steps:
  - turn: Count.
  - wait: turn/completed
app:
  rule: TOK-1
  why: The count is the latest total, and neither the last step's nor a sum.
  needs: tokens
