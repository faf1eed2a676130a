title: A review that ended while the client was away is ended, and filled in, by a snapshot
transport: ws
model:
  reviewer: [[gate: away, say: Looks fine.]]
steps:
  - start: main
  - request:
      method: review/start
      params: { threadId: $main, target: { type: custom, instructions: Play the lane reviewer. } }
  - wait: { method: item/completed, item: userMessage }
  - reach: away
  - read: main
  - expect: { rule: TURN-5, turns: [{ phase: running }, { phase: running }] }
  - disconnect
  - client: watcher
  - resume: main
  - release: away
  - wait: turn/completed
  - expect: { rule: TURN-2, threads: [{ phase: completed }] }
  - client: main
  - resume: main
  - expect:
      rule: [TURN-5, MSG-4]
      turns: [{ phase: completed }, { phase: completed }]
      kind: [enteredReviewMode, exitedReviewMode]
      messages: [{ kind: enteredReviewMode }, { kind: exitedReviewMode }]
app:
  rule: [THR-6, TURN-4]
  why: Only history says that the review has ended.
