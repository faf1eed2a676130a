title: Of reasoning that a snapshot runs together, only the missed part is new
transport: ws
model:
  main:
    - [think: Seen., gate: away, think: Missed., say: Done.]
steps:
  - turn: Think.
  - wait: { method: item/completed, item: reasoning }
  - disconnect
  - client: watcher
  - resume: main
  - release: away
  - wait: turn/completed
  - client: main
  - resume: main
  - read: main
  - expect:
      rule: MSG-4
      messages: [{}, { kind: reasoning, text: Seen. }, { kind: reasoning, text: Missed. }, { text: Done. }]
app:
  needs: messages
