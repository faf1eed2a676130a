title: An MCP server asks the user
from: elicitation-accepted
check:
  rule: APR-7
  why: An elicitation takes { action, content } or an error, and no decision.
  reply: Green it is.
