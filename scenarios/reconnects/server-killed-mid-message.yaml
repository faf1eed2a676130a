title: A killed server cancels its turn, and the partial text outlasts a snapshot that omits it
model:
  main:
    - [delta: Half a thou, gate: never]
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - stop: kill
  - expect:
      rule: [TURN-4, TURN-8, TURN-7]
      turns: [{ phase: canceled }]
      messages: [{}, { status: unfinished, text: Half a thou }]
  - resume: main
  - expect:
      rule: [MSG-4, MSG-6]
      turns: [{ phase: canceled }]
      messages: [{ kind: userMessage }, { status: unfinished, text: Half a thou }]
app:
  needs: messages
