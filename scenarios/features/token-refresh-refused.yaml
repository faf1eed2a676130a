title: Codex asks for a new token, under no thread, and the turn fails for want of one
config: { model_providers.mock.requires_openai_auth: true }
model:
  main:
    - refuse: { status: 401 }
steps:
  - request:
      method: account/login/start
      # A made-up token, with no signature.
      params: { type: chatgptAuthTokens, chatgptAccountId: account-1, accessToken: eyJhbGciOiJub25lIn0.eyJuIjoxLCJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9hY2NvdW50X2lkIjoiYWNjb3VudC0xIiwiY2hhdGdwdF91c2VyX2lkIjoidXNlcjEifX0.c2ln }
  - wait: account/login/completed
  - turn: Say hello.
  - wait: account/chatgptAuthTokens/refresh
  - wait: turn/completed
  - expect: { rule: UNK-2, sends: [{ id: 0, error: { code: -32601 } }], turns: [{ phase: failed }], approvals: [] }
check:
  rule: UNK-2
  why: A token refresh names no thread, and still needs its one reply, with a token or an error.
  status: [failed, error]
