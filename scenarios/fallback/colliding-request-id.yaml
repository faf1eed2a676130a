title: A request of the server under the id of the client's open request settles nothing
model:
  main:
    - exec: touch marker
    - say: It is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - expect:
      rule: [WIRE-2, APR-7]
      approvals: [{ requestId: 3, state: pending, decision: null }]
      if_accepted: [{ id: 3 }]
      kind: userMessage
      messages: [{ status: completed }]
  - answer: accept
  - wait: turn/completed
derive:
  - renumber: { request: item/commandExecution/requestApproval, id: 3 }
  - move:
      frame: { reply_to: turn/start, frame: { id: 3 } }
      after: item/commandExecution/requestApproval
check:
  rule: WIRE-2
  why: A frame with a method is a request, even under the id of one of the client's own.
  reply: It is made.
  answer: accept
