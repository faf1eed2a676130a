title: The server is killed while it waits for an approval
from: reconnect-interrupted-approval
check:
  rule: [TURN-4, APR-4, APR-6]
  why: A request dies with its server, which must end the wait and get no answer later.
  status: [completed, failed, interrupted, error]
  reply: The file is made.
