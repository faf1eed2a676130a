title: The model types into a command that is still running
model:
  main:
    - call: { tool: exec_command, args: { cmd: stty -echo; read line; read more, tty: true, login: false, yield_time_ms: 500 } }
    - call: { tool: write_stdin, args: { session_id: $terminal, chars: "yes\n", yield_time_ms: 250 } }
    - say: I have answered it.
steps:
  - turn: Run the installer.
  - wait: item/commandExecution/terminalInteraction
  - expect: { rule: MSG-3, kind: commandExecution, messages: [{ status: inProgress }] }
  - wait: turn/completed
  - expect: { rule: TURN-7, turns: [{ phase: completed }], kind: commandExecution, messages: [{ status: unfinished }] }
check:
  rule: TURN-2
  why: A command that waits for input is still open when its turn completes.
  reply: I have answered it.
