title: A turn's items can be fetched apart from it, in either direction
needs: [method: thread/items/list, not: { behaviour: renumbers-history }]
model:
  main:
    - [say: First., say: Second., say: Third.]
steps:
  - turn: Count.
  - wait: turn/completed
  - stop: eof
  - client: fresh
  - resume: { params: { excludeTurns: true, initialTurnsPage: { itemsView: notLoaded } } }
  - request: { method: thread/items/list, params: { threadId: $main, sortDirection: desc, limit: 2 }, unchecked: true }
  - expect: { rule: MSG-2, messages: [{ text: Second. }, { text: Third. }] }
  - request: { method: thread/items/list, params: { threadId: $main }, unchecked: true }
  - expect:
      rule: [MSG-2, MSG-4]
      messages: [{ text: Count. }, { text: First. }, { text: Second. }, { text: Third. }]
      same_ids_as: main
app:
  skip: its recording never has a whole turn in one response
