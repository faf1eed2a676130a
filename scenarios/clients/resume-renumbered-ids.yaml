title: A resume renumbers the items of a turn that the client has seen
model:
  main:
    - [say: First words., exec: echo between]
    - say: Last words.
steps:
  - turn: Speak twice.
  - wait: turn/completed
  - resume: main
check:
  rule: MSG-4
  why: History comes back under other ids, and must not double what was seen live.
  reply: [First words., Last words.]
  needs: resume
app:
  skip: its point is a read of history, which no action of a user calls for
