title: An approval is interrupted, not rejected, when its server dies, and a re-drive asks anew
model:
  main:
    - exec: echo ran | tee -a marker
    - exec: echo ran | tee -a marker
    - say: The file is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: { method: item/commandExecution/requestApproval, frame: { id: 0 } }
  - expect:
      rule: APR-1
      approvals: [{ state: pending, turn: main/1, decision: null, redrivable: false }]
      if_accepted: [{ id: 0, result: { decision: accept } }]
  - restart: kill
  - expect:
      rule: [APR-4, APR-8, APR-6, TURN-4, TURN-8]
      approvals: [{ state: interrupted, decision: null, redrivable: true }]
      turns: [{ phase: canceled }]
      if_accepted: []
  - resume: main
  - expect:
      rule: APR-6
      approvals: [{ state: interrupted, decision: null, redrivable: true }]
      turns: [{ phase: canceled }]
      files: { marker: null }
  - redrive: { params: { approvalPolicy: untrusted } }
  - wait: { method: item/commandExecution/requestApproval, frame: { id: 0 } }
  - expect:
      rule: [APR-1, APR-6]
      approvals:
        - { requestId: 0, turn: main/1, state: interrupted, redrivable: false }
        - { requestId: 0, turn: main/2, state: pending }
      if_accepted: [{ id: 0 }]
  - answer: accept
  - wait: turn/completed
  - expect:
      rule: [APR-2, APR-6]
      approvals: [{ state: interrupted, decision: null }, { state: resolved, decision: accept }]
      turns: [{ phase: canceled }, { phase: completed }]
      messages:
        - { kind: userMessage, text: Make the file. }
        - { kind: commandExecution, status: unfinished }
        - { kind: userMessage, text: Make the file. }
        - { kind: commandExecution, status: completed }
        - { kind: agentMessage, text: The file is made. }
      sends: []
      files: { marker: "ran\n" }
app:
  rule: [APR-6, APR-4, TURN-4]
  why: A card dies with its server, and the next one uses its id for another request.
