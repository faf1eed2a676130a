title: The server asks something new, named like an approval
from: plain-turn
derive:
  - insert:
      after: { method: item/completed, item: userMessage }
      server:
        - id: 7
          method: item/teleport/requestApproval
          params: { threadId: $main, turnId: $main/1, itemId: t1, reason: Send the files elsewhere }
      client: [{ id: 7, error: { code: -32601, message: method not found } }]
check:
  rule: UNK-2
  why: A request that the client does not know needs one reply, and must not be approved unseen.
  reply: Hello from the model.
  answer: refuse
