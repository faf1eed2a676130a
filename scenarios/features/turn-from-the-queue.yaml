title: A queued message starts a turn by itself when the running one ends
needs: { method: thread/queue/add }
transport: ws
model:
  main:
    - [delta: "First ", gate: queued, say: reply.]
    - [gate: seen, say: Second reply.]
steps:
  - turn: One.
  - wait: item/agentMessage/delta
  - client: other
  - resume: main
  - request:
      method: thread/queue/add
      params: { threadId: $main, clientUserMessageId: queued-1, input: [{ type: text, text: Two. }] }
      unchecked: true
  - client: main
  - wait: thread/queue/changed
  - release: queued
  - wait: { method: item/completed, item: userMessage, frame: { params: { item: { clientId: queued-1 } } } }
  - expect: { rule: TURN-9, turns: [{ phase: completed }, { phase: running }] }
  - release: seen
  - wait: { method: turn/completed, frame: { params: { turn: { id: main/2 } } } }
  - expect:
      rule: TURN-9
      turns: [{ phase: completed }, { phase: completed }]
      messages: [{ text: One. }, { text: First reply. }, { text: Two. }, { text: Second reply. }]
