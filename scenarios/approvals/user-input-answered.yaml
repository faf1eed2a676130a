title: A question for the user is an approval row, and is answered by its question's id
config: { features.default_mode_request_user_input: true }
model:
  main:
    - call:
        tool: request_user_input
        args:
          questions:
            - id: colour
              header: Colour
              question: Which colour?
              options: [{ label: Red, description: Warm. }, { label: Blue, description: Cool. }]
    - say: Red it is.
steps:
  - turn: Ask me.
  - wait: item/tool/requestUserInput
  - expect:
      rule: [APR-1, APR-7]
      approvals: [{ method: item/tool/requestUserInput, state: pending }]
      if_accepted: [{ id: 0, result: { answers: { colour: { answers: [Red] } } } }]
  - answer: accept
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: answered }]
      turns: [{ phase: completed }]
check:
  rule: APR-7
  why: A question for the user takes { answers } or an error.
  reply: Red it is.
