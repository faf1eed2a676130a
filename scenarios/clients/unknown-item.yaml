title: A turn has an item of a type that nobody knows
from: plain-turn
derive:
  - insert:
      after: { method: item/completed, item: userMessage }
      server:
        - method: item/started
          params: { threadId: $main, turnId: $main/1, startedAtMs: 1, item: &item { type: hologram, id: h1, shape: cube } }
        - method: item/completed
          params: { threadId: $main, turnId: $main/1, completedAtMs: 2, item: *item }
  - edit: { at: turn/completed, set: { /params/turn/items/-: *item } }
check:
  rule: UNK-3
  why: An item of a new type must not cost the client the turn/completed that lists it.
  reply: Hello from the model.
