title: A decision that is an object is named by its one key
model:
  main:
    - exec: touch marker
    - say: It is made.
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - answer:
      result: { decision: { acceptWithExecpolicyAmendment: { execpolicy_amendment: [touch] } } }
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: acceptWithExecpolicyAmendment }]
      files: { marker: "" }
app:
  needs: cards
