title: A turn fails, the next completes, and a third fails for another reason
model:
  main:
    - refuse: { status: 400, body: { error: { message: The prompt has an image that cannot be read. } } }
    - say: That worked.
    - fail: context_length_exceeded
steps:
  - turn: Look at this.
  - wait: turn/completed
  - turn: Try without it.
  - wait: turn/completed
  - turn: Now read everything.
  - wait: turn/completed
  - expect:
      rule: TURN-12
      turns: [{ phase: failed, error: { contains: cannot be read } }, { phase: completed, error: null }, { phase: failed }]
app:
  needs: error
  why: A failed turn shows codex's message, and only until a turn has gone well.
