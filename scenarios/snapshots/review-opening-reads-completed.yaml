# Codex 0.144 to 0.150 give such a snapshot in review-while-away.
title: A review goes on, though a snapshot has its opening as a completed turn
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: item/completed, params: { threadId: main, turnId: review, item: &opening { type: enteredReviewMode, id: e, review: Look. } } }
  - server: { method: turn/started, params: { threadId: main, turn: { id: reviewer } } }
  - send: { id: 2, method: thread/read, params: { threadId: main, includeTurns: true } }
  - server:
      id: 2
      result: { thread: { id: main, turns: [&stub { id: review, status: completed, items: [*opening] }, { id: reviewer, status: inProgress, items: [] }] } }
  - expect: { rule: TURN-5, turns: [{ phase: running }, { phase: running }] }
  - send: { id: 3, method: thread/read, params: { threadId: main, includeTurns: true } }
  - server: { id: 3, result: { thread: { id: main, turns: [*stub, { id: reviewer, status: interrupted, items: [] }] } } }
  - expect: { rule: TURN-5, turns: [{ phase: canceled }, { phase: canceled }] }
