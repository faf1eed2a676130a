title: A child's turn completes inside its parent's
from: child-summary-row
check:
  rule: KID-3
  why: A turn/completed ends only the turn of the thread that it names.
  reply: The helper is done.
  never: Ants
