title: The server dies while a command runs
model:
  main:
    - call:
        tool: exec_command
        args: { cmd: mkfifo queue; cat queue, login: false, yield_time_ms: 30000 }
steps:
  - turn: Watch the queue.
  - wait: { method: item/started, item: commandExecution }
  - restart: kill
  - resume: main
  - expect: { rule: TOOL-2, kind: commandExecution, messages: [{ status: unfinished }] }
app:
  needs: tools
  why: A command does not outlive its server, and no frame says so.
