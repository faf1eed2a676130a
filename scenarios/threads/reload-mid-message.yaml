title: The user reloads a chat in the middle of a message
model:
  main:
    - say: First reply.
    - [delta: "Half a ", gate: reloaded, say: thought.]
steps:
  - turn: One question.
  - wait: turn/completed
  - turn: Think aloud.
  - wait: { method: item/agentMessage/delta, frame: { params: { delta: "Half a " } } }
  - resume: main
  - expect: { rule: TURN-3, turns: [{ phase: completed }, { phase: running }] }
  - release: reloaded
  - wait: turn/completed
  - expect: { rule: MSG-4, kind: agentMessage, messages: [{ text: First reply. }, { text: Half a thought. }] }
app:
  needs: reload
  why: The turn goes on after the reload, and its message completes with no item/started.
