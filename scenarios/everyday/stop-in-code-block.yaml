title: The user stops a reply inside a code block, and asks again
model:
  main:
    - [delta: "Here is the script:\n\n```py\nfor n in range(10):\n    if n < 5", gate: never]
    - say: &reply "In one line:\n\n```py\nprint([n for n in range(10) if n < 5])\n```"
steps:
  - turn: Print the small numbers.
  - wait: item/agentMessage/delta
  - interrupt: main
  - wait: turn/completed
  - turn: Shorter, please.
  - wait: turn/completed
  - expect: { rule: MSG-10, turns: [{ phase: canceled }, { phase: completed }], kind: agentMessage, messages: [{}, { text: *reply }] }
app:
  why: A code block that was cut off must not swallow the next reply.
