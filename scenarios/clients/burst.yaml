title: Thousands of frames come at once, with a request among them
from: command-accepted
derive:
  - insert:
      after: { method: item/started, item: commandExecution }
      server: &output
        - { method: item/commandExecution/outputDelta, params: { threadId: $main, turnId: $main/1, itemId: call_main_1_1, delta: "." } }
      times: 1500
  - insert: { after: item/commandExecution/requestApproval, server: *output, times: 1500 }
  - deliver: at_once
check:
  rule: WIRE-1
  why: However many frames one read brings, none may be dropped.
  reply: It is made.
  answer: accept
