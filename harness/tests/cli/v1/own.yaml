title: A scenario on a user's own recording
recording: corpora/0.142.5/live.jsonl
steps:
  - wait: item/commandExecution/requestApproval
  - expect: { rule: APR-1, thread: main, approvals: [{ state: pending }] }
