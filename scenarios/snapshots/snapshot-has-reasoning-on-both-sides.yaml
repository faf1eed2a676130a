title: Reasoning that was missed before and after a part that was seen is two rows
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - server: { method: item/completed, params: { threadId: main, turnId: u, item: { type: reasoning, id: b, summary: [Seen.] } } }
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
                - { type: reasoning, id: item-1, summary: [Before., Seen., After.] }
  - expect:
      rule: MSG-4
      messages:
        - { text: Before., detail: { summary: [Before.] } }
        - { text: Seen., item: b }
        - { text: After., detail: { summary: [After.] } }
