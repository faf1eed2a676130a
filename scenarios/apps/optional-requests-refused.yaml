title: Codex refuses each request that a chat can do without
from: plain-turn
app:
  rule: WIRE-5
  why: A request that codex refuses each time must not be sent again without end.
  refuses_optional: true
  pause: 3500
