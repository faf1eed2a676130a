title: A server that exits at EOF sends no closing frames, and its approval is dead all the same
model:
  main:
    - exec: touch marker
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - restart: eof
  - resume: main
  - expect:
      rule: [TURN-4, TURN-8, APR-6]
      turns: [{ phase: canceled }]
      approvals: [{ state: interrupted, decision: null, redrivable: true }]
      if_accepted: []
      files: { marker: null }
