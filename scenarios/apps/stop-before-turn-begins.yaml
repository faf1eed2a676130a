title: A stop is refused, since its turn has not begun, and that turn runs to its end
from: interrupt-wrong-turn
derive:
  - edit: { at: { sent: turn/interrupt }, set: { /params/turnId: $main/1 } }
  - edit: { at: { reply_to: turn/interrupt }, set: { /error/message: no active turn to interrupt } }
check:
  rule: WIRE-5
  why: A stop that codex refuses has stopped nothing.
  status: [completed, error]
  reply: Still running.
  needs: interrupt
  seen: true
