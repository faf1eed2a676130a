title: A reviewer model decides on a command, and the user is never asked
thread: { approvalPolicy: on-request, sandbox: read-only, approvalsReviewer: auto_review }
model:
  main:
    - call:
        tool: exec_command
        args: { cmd: touch marker, login: false, sandbox_permissions: require_escalated, justification: Play the lane reviewer. }
    - say: I was not allowed to.
  reviewer:
    - say: '{"outcome":"deny","risk_level":"high","user_authorization":"low","rationale":"It is too risky."}'
steps:
  - turn: Make the file.
  - wait: item/autoApprovalReview/started
  - wait: guardianWarning
  - wait: item/autoApprovalReview/completed
  - wait: turn/completed
  - expect:
      rule: [TURN-3, APR-9]
      turns: [{ phase: completed }]
      approvals: []
      kind: commandExecution
      messages: [{ status: declined }]
      files: { marker: null }
check:
  rule: TURN-3
  why: An automatic review is no request, and its denial ends only the command.
  reply: I was not allowed to.
