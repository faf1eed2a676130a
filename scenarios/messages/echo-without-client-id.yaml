title: With no client id, an echo merges into the oldest input that waits
model:
  main:
    - exec: touch marker
    - say: Both heard.
steps:
  - turn: { say: Same., approvals: untrusted, params: { clientUserMessageId: null } }
  - wait: item/commandExecution/requestApproval
  - steer: { say: Same., params: { clientUserMessageId: null } }
  - steer: { say: Same., params: { clientUserMessageId: null } }
  - answer: decline
  - wait: { method: item/completed, item: userMessage }
  - wait: { method: item/completed, item: userMessage }
  - expect:
      rule: MSG-1
      kind: userMessage
      messages: [{ status: completed }, { status: completed }, { status: inProgress }]
  - wait: turn/completed
  - read: main
  - expect:
      rule: [MSG-1, MSG-4]
      kind: userMessage
      messages: [{ status: completed }, { status: completed }, { status: completed }]
app:
  skip: its point is the ids that the recorded client gives its input, and an app has its own
