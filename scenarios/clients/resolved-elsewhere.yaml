title: Another client answers an approval first
from: two-clients-one-approval
check:
  rule: APR-2
  why: serverRequest/resolved closes a request, whoever answered it.
  reply: It is made.
app:
  needs: cards
