title: A command's output comes in pieces, and then whole
model:
  main:
    - call:
        tool: exec_command
        args: { cmd: "mkfifo gate; read word < gate; echo compiling the $word; seq 1 40; echo all is built", login: false, yield_time_ms: 30000 }
    # Codex's end of the command races the rest of the turn.
    - [gate: built, say: The build is done.]
steps:
  - turn: Build it.
  - wait: { method: item/started, item: commandExecution }
  - expect: { rule: TOOL-2, kind: commandExecution, messages: [{ status: inProgress }] }
  - request: { method: command/exec, params: { command: [sh, -c, echo library > gate] } }
  - wait: { method: item/completed, item: commandExecution }
  - release: built
  - wait: turn/completed
  - expect: { rule: TOOL-3, kind: commandExecution, messages: [{ status: completed, text: { contains: all is built } }] }
app:
  needs: tools
  why: The output of item/completed takes the place of what was streamed.
