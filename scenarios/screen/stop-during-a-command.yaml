title: The user presses stop while a command runs, and goes on
model:
  main:
    - call:
        tool: exec_command
        args: { cmd: mkfifo queue; cat queue, login: false, yield_time_ms: 30000 }
    - say: I will leave that.
steps:
  - turn: Watch the queue.
  - wait: { method: item/started, item: commandExecution }
  - interrupt: main
  - wait: turn/completed
  - expect: { rule: TOOL-2, kind: commandExecution, messages: [{ status: unfinished }] }
  - turn: Never mind.
  - wait: turn/completed
  - expect: { rule: TURN-2, turns: [{ phase: canceled }, { phase: completed }] }
app:
  rule: TOOL-2
  needs: tools
  why: Codex leaves the command running, so its row may say so, and the chat goes on.
