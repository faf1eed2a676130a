title: A client that offers attestations is asked for one before each call of the model
config: { model_providers.mock.requires_openai_auth: true }
capabilities: { requestAttestation: true }
model:
  main:
    - say: Hello.
steps:
  - request:
      method: account/login/start
      # A made-up token, with no signature.
      params: { type: chatgptAuthTokens, chatgptAccountId: account-1, accessToken: eyJhbGciOiJub25lIn0.eyJuIjoxLCJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9hY2NvdW50X2lkIjoiYWNjb3VudC0xIiwiY2hhdGdwdF91c2VyX2lkIjoidXNlcjEifX0.c2ln }
  - wait: account/login/completed
  - turn: Say hello.
  - wait: attestation/generate
  - wait: turn/completed
  - expect: { rule: UNK-2, turns: [{ phase: completed }], approvals: [], method: attestation/generate, degraded: [{ reason: unhandledRequest }] }
app:
  skip: only a client that offers attestations is asked, and unhandled-request is the case for any other
