title: A reader that polls after every record misses nothing, though all times are equal
model:
  main:
    - [say: First reply., exec: touch marker]
    - say: Second reply.
steps:
  - turn: { say: Go on., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - expect: { rule: [CUR-1, CUR-2], polled: true, approvals: [{ state: pending }] }
  - answer: accept
  - wait: turn/completed
  - expect:
      rule: [CUR-1, CUR-2, MSG-2]
      polled: true
      turns: [{ phase: completed }]
      approvals: [{ state: resolved }]
      messages:
        - { kind: userMessage, status: completed, text: Go on. }
        - { kind: agentMessage, status: completed, text: First reply. }
        - { kind: commandExecution, status: completed }
        - { kind: agentMessage, status: completed, text: Second reply. }
derive: [equal_times]
app:
  rule: MSG-8
  why: Changes share milliseconds, so a view that is kept up to date by time misses some.
  needs: messages
