title: The agent says what it will do, runs a command once that is accepted, and sums up
model:
  main:
    - - say: I'll create `report.txt` first, then check it.
      - exec: touch report.txt
    - say: &reply |-
        ## Summary

        - Created `report.txt`
        - Left `src/**/*.rs` alone

        | File | Lines |
        |---|---|
        | `report.txt` | 0 |

        To check it, run:

        ```sh
        test -f report.txt && wc -l < report.txt
        ```
steps:
  - turn: { say: "Create the report.\nIt can be empty for now.", approvals: untrusted }
  - wait: item/commandExecution/requestApproval
  - answer: accept
  - wait: turn/completed
  - expect: { rule: [MSG-8, MSG-10], kind: agentMessage, messages: [{}, { text: *reply }], files: { report.txt: "" } }
app:
  why: A turn has a message before its command and one after it, and each keeps its lines.
