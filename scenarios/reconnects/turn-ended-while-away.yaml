title: A snapshot ends a turn whose end was missed, and fills in what was missed of it
transport: ws
model:
  main:
    - [delta: "Half a ", gate: away, say: thought., exec: echo hidden]
    - say: And the rest.
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - disconnect
  - client: watcher
  - resume: main
  - release: away
  - wait: turn/completed
  - client: main
  - expect: { rule: TURN-4, turns: [{ phase: running }] }
  - resume: main
  - expect:
      rule: [TURN-5, MSG-4]
      turns: [{ phase: completed }]
      kind: [userMessage, agentMessage]
      messages:
        - { kind: userMessage }
        - { status: completed, text: Half a thought. }
        - { status: completed, text: And the rest. }
app:
  needs: messages
