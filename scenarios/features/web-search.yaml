title: The model searches the web, which gives an item with no status and no text
model:
  main:
    - - item: { type: web_search_call, id: ws_1, status: completed, action: { type: search, query: tallest tree } }
      - say: It is a redwood.
steps:
  - turn: Which tree is tallest?
  - wait: turn/completed
  - expect: { rule: MSG-3, kind: webSearch, messages: [{ status: completed, detail: { query: tallest tree } }] }
check:
  rule: UNK-3
  why: A webSearch item is no reply, and must not cost the client its turn.
  reply: It is a redwood.
