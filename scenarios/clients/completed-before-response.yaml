title: A whole turn comes before the response to turn/start
from: turn-before-response
check:
  rule: TURN-6
  why: A turn's frames must be kept though its id is not known yet.
  reply: Quick reply.
  racy: true
