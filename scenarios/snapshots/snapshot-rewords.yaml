title: In a turn that was seen whole, position pairs an item whose saved text differs
model:
  main:
    - [done: "", say: First., say: Second., say: Third.]
steps:
  - turn: Count.
  - wait: turn/completed
  - read: main
  - expect:
      rule: MSG-4
      kind: agentMessage
      messages: [{ text: "" }, { text: "First. [cited]" }, { text: Second. }, { text: "Third. [cited]" }]
derive:
  - edit:
      at: { method: item/completed, frame: { params: { item: { text: First. } } } }
      set: { /params/item/text: "First. [cited]" }
  - edit:
      at: { method: item/completed, frame: { params: { item: { text: Third. } } } }
      set: { /params/item/text: "Third. [cited]" }
app:
  skip: its point is a read of history, which no action of a user calls for
