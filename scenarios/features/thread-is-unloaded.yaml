title: A thread that nobody watches is closed, and goes on after a resume
needs: { behaviour: unloads-on-demand }
config: { thread_unload_delay_secs: 0 }
model:
  main:
    - say: First reply.
    - say: Second reply.
steps:
  - turn: One.
  - wait: turn/completed
  - request: { method: thread/unsubscribe, params: { threadId: $main } }
  - wait: thread/closed
  - expect: { rule: TURN-8, turns: [{ phase: completed }] }
  - resume: main
  - turn: Two.
  - wait: turn/completed
  - expect: { rule: MSG-4, messages: [{ text: One. }, { text: First reply. }, { text: Two. }, { text: Second reply. }] }
app:
  skip: codex closes only a thread that its client has chosen to leave
