title: An accepted command runs, and its approval closes only when codex confirms it
model:
  main:
    - exec: echo made | tee marker
    - say: It is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - expect:
      rule: APR-1
      turns: [{ phase: running }]
      approvals: [{ state: pending, item: call_main_1_1, detail: { command: { contains: tee marker } } }]
      files: { marker: null }
  - answer: accept
  - expect:
      rule: [APR-2, APR-7]
      approvals: [{ state: pending, decision: accept }]
      if_accepted: []
  - wait: serverRequest/resolved
  - expect: { rule: APR-2, approvals: [{ state: resolved, decision: accept }] }
  - wait: turn/completed
  - expect:
      rule: MSG-3
      kind: commandExecution
      messages: [{ status: completed, text: "made\n", detail: { exitCode: 0 } }]
      files: { marker: "made\n" }
