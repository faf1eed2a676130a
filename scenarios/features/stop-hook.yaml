title: A Stop hook sends the model back to work after its final answer
thread:
  config:
    bypass_hook_trust: true
    hooks.Stop:
      - hooks:
          - type: command
            command: >-
              grep -q '"stop_hook_active":true' || echo '{"decision":"block","reason":"Run the tests first."}'
model:
  main:
    - [phase: final_answer, say: It is finished.]
    - [phase: final_answer, say: The tests pass too.]
steps:
  - turn: Fix the bug.
  - wait: { method: hook/completed, frame: { params: { run: { status: blocked } } } }
  - expect: { rule: TURN-3, turns: [{ phase: running }] }
  - wait: turn/completed
  - expect:
      rule: [TURN-3, MSG-3]
      turns: [{ phase: completed }]
      messages: [{}, { text: It is finished. }, { kind: hookPrompt, status: completed }, { text: The tests pass too. }]
check:
  rule: TURN-3
  why: A hook can make a turn go on after a final answer.
  reply: The tests pass too.
