title: A new server never answers the resume
from: turn-after-restart
derive:
  - silence: { after: { sent: thread/resume } }
app:
  rule: TURN-10
  why: A deadline is for a resume too, or the next prompt waits behind it for ever.
  needs: deadline
