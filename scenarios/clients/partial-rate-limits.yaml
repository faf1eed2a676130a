title: Rate limits come with members missing
from: plain-turn
derive:
  - insert:
      after: item/agentMessage/delta
      server:
        - { method: account/rateLimits/updated, params: { rateLimits: {} } }
        - { method: account/rateLimits/updated, params: { rateLimits: { primary: { usedPercent: 12 }, secondary: null } } }
check:
  rule: UNK-3
  why: An update of the rate limits has only what has changed.
  reply: Hello from the model.
