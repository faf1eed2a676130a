title: A command fails, and the same command succeeds once a file has been made
model:
  main:
    - exec: test -f settings.txt
    - patch: settings.txt
    - exec: test -f settings.txt
    - exec: echo The check passes.
    - say: It works now.
steps:
  - turn: Make the check pass.
  - wait: turn/completed
  - expect:
      rule: [TOOL-1, TOOL-2]
      kind: [commandExecution, fileChange]
      messages: [{ status: failed }, { kind: fileChange, status: completed }, { status: completed }, { status: completed }]
app:
  needs: tools
  why: Each call has a row of its own, with its own status.
