title: Another client starts a turn with the output of a tool, and no input
needs: { field: TurnStartParams.toolOutput }
transport: ws
model:
  main:
    - say: The build has begun.
    - say: The build is green.
steps:
  - turn: Start the build.
  - wait: turn/completed
  - client: other
  - resume: main
  - request: { method: turn/start, params: { threadId: $main, input: [], toolOutput: { name: build, output: finished } } }
  - client: main
  - wait: turn/completed
  - expect:
      rule: [TURN-9, UNK-3]
      turns: [{ phase: completed }, { phase: completed }]
      messages: [{}, {}, { kind: functionCallOutput, status: completed }, { text: The build is green. }]
