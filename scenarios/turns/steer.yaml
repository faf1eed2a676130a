title: Steered input joins the running turn
model:
  main:
    - exec: touch marker
    - say: Going right.
steps:
  - turn: { say: Go left., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - steer: No, go right.
  - expect:
      rule: [TURN-6, MSG-1]
      kind: userMessage
      messages: [{ status: completed }, { status: inProgress, turn: main/1, text: "No, go right." }]
  - answer: decline
  - wait: turn/completed
  - read: main
  - expect:
      rule: [TURN-6, MSG-4, MSG-6]
      turns: [{ phase: completed }]
      messages:
        - { text: Go left. }
        - { kind: commandExecution }
        - { text: "No, go right.", status: completed }
        - { text: Going right. }
