title: A command's output and completion can follow the end of its turn
model:
  main:
    - call:
        tool: exec_command
        args: { cmd: "mkfifo gate; cat gate", login: false, yield_time_ms: 250 }
    - say: It is still running.
steps:
  - turn: Start it.
  - wait: turn/completed
  - expect: { rule: TURN-7, kind: commandExecution, messages: [{ status: unfinished }] }
  - request: { method: command/exec, params: { command: [sh, -c, echo late > gate] } }
  - wait: { method: item/completed, item: commandExecution }
  - expect:
      rule: TURN-7
      turns: [{ phase: completed }]
      kind: commandExecution
      messages: [{ status: completed, text: "late\n" }]
