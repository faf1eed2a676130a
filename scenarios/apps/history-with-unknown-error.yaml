title: An old turn in history has an error code that nobody knows
model:
  main:
    - fail: invalid_prompt
    - say: This one worked.
steps:
  - turn: Answer.
  - wait: turn/completed
  - turn: Try again.
  - wait: turn/completed
  - stop: eof
  - client: fresh
  - resume: main
  - expect: { rule: [UNK-3, MSG-4], kind: agentMessage, messages: [{ status: completed, text: This one worked. }] }
derive:
  - edit:
      at: { reply_to: thread/resume }
      set:
        /result/thread/turns/0/status: failed
        /result/thread/turns/0/error: { message: It is too late., codexErrorInfo: moonPhaseWrong, additionalDetails: null }
