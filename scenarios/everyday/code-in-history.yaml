title: A chat with code in it comes back from history, and goes on
model:
  main:
    - say: &first "Use a map:\n\n```ts\nconst seen = new Map<string, number>();\n```\n\nIt keeps the order of insertion."
    - say: &second "Then:\n\n- call `seen.get(key) ?? 0`\n- add one & store it"
steps:
  - turn: "How do I count words?\nThe input is `string[]`."
  - wait: turn/completed
  - restart: kill
  - resume: main
  - turn: And then?
  - wait: turn/completed
  - expect: { rule: [MSG-4, MSG-10], kind: agentMessage, messages: [{ text: *first }, { text: *second }] }
app:
  why: History has the same lines and characters as the live messages had.
  needs: messages
