title: Saved input is paired by its client id whatever its text, and refused input with nothing
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - send: { id: 2, method: turn/start, params: { threadId: main, input: [{ type: text, text: Stop. }] } }
  - server: { id: 2, error: { code: -32600, message: Busy. } }
  - send: { id: 3, method: turn/start, params: { threadId: main, clientUserMessageId: mine, input: [{ type: text, text: Read @a. }] } }
  - expect:
      rule: MSG-1
      messages:
        - { status: failed }
        - { status: inProgress, detail: { content: [{ text: Read @a. }] } }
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
                - { type: userMessage, id: item-1, clientId: theirs, content: [{ type: text, text: First. }] }
                - { type: userMessage, id: item-2, clientId: mine, content: [{ type: text, text: Read a.txt. }] }
                - { type: userMessage, id: item-3, content: [{ type: text, text: Stop. }] }
  - expect:
      rule: [MSG-1, MSG-4, MSG-5]
      messages:
        - { text: Stop., status: failed }
        - { clientId: theirs }
        - { clientId: mine, text: Read a.txt., status: completed }
        - { text: Stop., status: completed }
