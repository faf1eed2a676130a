title: The user takes back the only turn, which has failed, and sends the same words again
model:
  main:
    - refuse: { status: 400, body: { error: { message: The model is resting. } } }
    - say: This time it works.
steps:
  - turn: Try this prompt.
  - wait: turn/completed
  - when:
      needs: { behaviour: rolls-back }
      steps: [request: { method: thread/rollback, params: { threadId: $main, numTurns: 1 } }]
      else: [request: { method: thread/revert, params: { threadId: $main, beforeTurnId: $main/1 }, unchecked: true }]
  - turn: Try this prompt.
  - wait: turn/completed
  - expect: { rule: THR-5, turns: [{ rolledBack: true }, { phase: completed }] }
app:
  why: The prompt stands once, since its first turn is gone.
