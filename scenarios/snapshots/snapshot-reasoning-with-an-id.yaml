title: Reasoning that has an id of its own is one row, even if it holds another row's words
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: reasoning, id: a, summary: [Again.] } } }
  - disconnect
  - send: { id: 9, method: thread/resume, params: { threadId: main } }
  - server:
      id: 9
      result:
        thread:
          id: main
          turns:
            - id: u
              status: completed
              items:
                - { type: reasoning, id: b, summary: [Again., More.] }
  - expect:
      rule: MSG-4
      messages:
        - { item: a }
        - { item: b, text: "Again.\n\nMore." }
