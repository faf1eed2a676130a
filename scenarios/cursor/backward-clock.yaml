title: Rows keep their order though every stamp is earlier than the last
model:
  main:
    - [say: First., exec: echo second]
    - say: Third.
steps:
  - turn: Go on.
  - wait: turn/completed
  - expect:
      rule: MSG-2
      polled: true
      messages: [{ text: Go on. }, { text: First. }, { kind: commandExecution }, { text: Third. }]
derive: [backward_times]
app:
  rule: MSG-8
  why: Time stamps are no order.
  needs: messages
