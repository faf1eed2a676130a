title: A command that the user runs is a turn with no message and no model
steps:
  - start: main
  - request: { method: thread/shellCommand, params: { threadId: $main, command: echo typed } }
  - wait: turn/completed
  - expect:
      rule: TURN-6
      turns: [{ phase: completed }]
      messages: [{ kind: commandExecution, status: completed, text: { contains: typed } }]
