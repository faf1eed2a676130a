title: A turn fails while the connection is down
transport: ws
needs: { not: { behaviour: misreports-failure } }
model:
  main:
    - [delta: "Half a ", gate: away, fail: context_length_exceeded]
steps:
  - turn: Think aloud.
  - wait: item/agentMessage/delta
  - disconnect
  - client: watcher
  - resume: main
  - release: away
  - wait: turn/completed
  - client: main
  - resume: main
  - expect: { rule: TURN-12, turns: [{ phase: failed, error: { contains: context window } }] }
app:
  needs: error
  why: Only history has the reason.
