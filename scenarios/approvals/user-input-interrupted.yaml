title: An interrupt closes an unanswered question, with no decision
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
steps:
  - turn: Ask me.
  - wait: item/tool/requestUserInput
  - interrupt: main
  - wait: turn/completed
  - wait: serverRequest/resolved
  - expect: { rule: APR-2, approvals: [{ decision: null }], turns: [{ phase: canceled }], if_accepted: [] }
  # A codex that closes requests on a stop may send resolved before it ends the turn, and the row is then resolved.
  - when:
      needs: { not: { behaviour: declines-on-stop } }
      steps:
        - expect: { rule: APR-3, approvals: [{ state: interrupted }] }
