title: A turn has two messages, one straight after the other
model:
  main:
    - [say: The build is fixed., say: All 12 tests pass.]
steps:
  - turn: Fix the build.
  - wait: turn/completed
  - expect: { rule: MSG-8, kind: agentMessage, messages: [{ text: The build is fixed. }, { text: All 12 tests pass. }] }
app:
  why: Two messages need a line break between them.
