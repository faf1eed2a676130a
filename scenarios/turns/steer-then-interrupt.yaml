title: Input that was accepted and then cut off by an interrupt is undelivered
model:
  main:
    - exec: touch marker
    - say: Stopped.
steps:
  - turn: { say: Go left., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - steer: { say: Go right., params: { clientUserMessageId: null } }
  - interrupt: main
  - wait: turn/completed
  - turn: { say: Stop., params: { clientUserMessageId: null } }
  - wait: turn/completed
  - read: main
  - expect:
      rule: [MSG-5, MSG-1]
      kind: userMessage
      messages:
        - { text: Go left., status: completed }
        - { text: Go right., status: undelivered, turn: main/1 }
        - { text: Stop., status: completed, turn: main/2 }
app:
  needs: messages
