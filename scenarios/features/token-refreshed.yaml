title: The model refuses an old token, and the turn goes on with the one that the client gives
config: { model_providers.mock.requires_openai_auth: true }
serves:
  account/chatgptAuthTokens/refresh: { chatgptAccountId: account-1, accessToken: eyJhbGciOiJub25lIn0.eyJuIjoyLCJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9hY2NvdW50X2lkIjoiYWNjb3VudC0xIiwiY2hhdGdwdF91c2VyX2lkIjoidXNlcjEifX0.c2ln }
model:
  main:
    - refuse: { status: 401 }
    - say: Hello again.
steps:
  - request:
      method: account/login/start
      # A made-up token, with no signature.
      params: { type: chatgptAuthTokens, chatgptAccountId: account-1, accessToken: eyJhbGciOiJub25lIn0.eyJuIjoxLCJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9hY2NvdW50X2lkIjoiYWNjb3VudC0xIiwiY2hhdGdwdF91c2VyX2lkIjoidXNlcjEifX0.c2ln }
  - wait: account/login/completed
  - turn: Say hello.
  - wait: account/chatgptAuthTokens/refresh
  - wait: turn/completed
  - expect: { rule: TURN-3, turns: [{ phase: completed }], approvals: [], messages: [{}, { text: Hello again. }] }
app:
  skip: its point is an answer that only a client with tokens of its own can give
