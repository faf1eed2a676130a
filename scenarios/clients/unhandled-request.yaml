title: The server asks for an attestation, which few clients serve
from: plain-turn
derive:
  - insert:
      after: { method: item/completed, item: userMessage }
      server: [{ id: 0, method: attestation/generate, params: {} }]
      client: [{ id: 0, error: { code: -32601, message: method not found } }]
check:
  rule: UNK-2
  why: A request that the client does not serve still needs its one reply.
  reply: Hello from the model.
  answer: refuse
