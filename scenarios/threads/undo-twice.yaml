title: The user takes back two of three turns, one after the other, and the server then dies
model:
  main:
    - say: This is kept.
    - patch: mistake.txt
    - say: This is undone second.
    - say: This is undone first.
    - say: This comes in their place.
steps:
  - turn: The first prompt.
  - wait: turn/completed
  - turn: The second prompt.
  - wait: turn/completed
  - turn: The third prompt.
  - wait: turn/completed
  - when:
      needs: { behaviour: rolls-back }
      steps: [request: { method: thread/rollback, params: { threadId: $main, numTurns: 1 } }]
      else: [request: { method: thread/revert, params: { threadId: $main, beforeTurnId: $main/3 }, unchecked: true }]
  - when:
      needs: { behaviour: rolls-back }
      steps: [request: { method: thread/rollback, params: { threadId: $main, numTurns: 1 } }]
      else: [request: { method: thread/revert, params: { threadId: $main, beforeTurnId: $main/2 }, unchecked: true }]
  - turn: A better prompt.
  - wait: turn/completed
  - restart: kill
  - resume: main
  - expect: { rule: THR-5, turns: [{ rolledBack: false }, { rolledBack: true }, { rolledBack: true }, { rolledBack: false }] }
app:
  why: An undone turn is gone from codex and from the screen, with its tools, and stays gone.
