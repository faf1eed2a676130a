title: A known request that the reference does not serve is refused, unless it is another client's
model:
  main:
    - say: A reply.
steps:
  - turn: Answer.
  - wait: turn/completed
  - expect:
      rule: [UNK-2, UNK-5]
      approvals: []
      sends:
        - { id: 0, error: { code: -32601 } }
        - { id: 1, error: { code: -32601 } }
        - { id: 2, error: { code: -32601 } }
      reason: [unhandledRequest, foreignThread]
      degraded:
        - { reason: unhandledRequest, method: account/chatgptAuthTokens/refresh }
        - { reason: unhandledRequest, method: attestation/generate }
        - { reason: unhandledRequest, method: currentTime/read }
        - { reason: foreignThread, method: currentTime/read }
derive:
  - insert:
      after: turn/started
      server:
        - { id: 0, method: attestation/generate, params: {} }
        - { id: 1, method: account/chatgptAuthTokens/refresh, params: { reason: unauthorized } }
        - { id: 2, method: currentTime/read, params: { threadId: $main } }
        - { id: 3, method: currentTime/read, params: { threadId: somebody-elses } }
