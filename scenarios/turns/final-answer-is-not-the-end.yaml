title: Neither a final answer nor an idle status ends the turn
model:
  main:
    - [phase: final_answer, say: That is all., exec: echo more]
    - [phase: final_answer, say: That is really all.]
steps:
  - turn: Answer.
  - wait: { method: item/completed, item: agentMessage }
  - expect:
      rule: TURN-3
      turns: [{ phase: running }]
      messages: [{}, { status: completed, detail: { phase: final_answer } }]
  - wait: { method: thread/status/changed, frame: { params: { status: { type: idle } } } }
  - expect: { rule: TURN-3, turns: [{ phase: running }] }
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: completed }] }
check:
  rule: TURN-3
  why: Only turn/completed ends a turn; more can follow a final answer.
  reply: That is really all.
