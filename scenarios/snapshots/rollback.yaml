title: A rolled-back turn keeps its rows, though the next turn's items take their positions
model:
  main:
    - say: Kept.
    - say: Undone.
    - say: Instead.
steps:
  - turn: One.
  - wait: turn/completed
  - turn: Two.
  - wait: turn/completed
  - when:
      needs: { behaviour: rolls-back }
      steps:
        - request: { method: thread/rollback, params: { threadId: $main, numTurns: 1 } }
      else:
        - request:
            method: thread/revert
            params: { threadId: $main, beforeTurnId: $main/2 }
            unchecked: true
  - turn: Three.
  - wait: turn/completed
  - read: main
  - expect:
      rule: [MSG-4, MSG-6]
      turns: [{ rolledBack: false }, { rolledBack: true, phase: completed }, { rolledBack: false }]
      kind: agentMessage
      messages: [{ text: Kept. }, { text: Undone. }, { text: Instead. }]
app:
  rule: THR-5
  why: The turn that the user takes back is gone from codex and from the screen.
