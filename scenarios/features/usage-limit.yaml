title: The account has reached its usage limit
model:
  main:
    - - headers: { x-codex-primary-used-percent: "100", x-codex-primary-window-minutes: "300", x-codex-primary-reset-at: "2000000000" }
      - refuse: { status: 429, body: { error: { type: usage_limit_reached } } }
steps:
  - turn: Answer.
  - wait: { method: error, frame: { params: { willRetry: false, error: { codexErrorInfo: usageLimitExceeded } } } }
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: failed, error: { contains: usage limit } }] }
check:
  rule: TURN-2
  why: A turn that meets the usage limit has failed, and has no reply.
  status: [failed, error]
