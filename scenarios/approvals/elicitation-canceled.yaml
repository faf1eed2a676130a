title: Canceling an elicitation, unlike a command, leaves the turn running
config:
  approval_policy: on-request
  mcp_servers.asker.command: $harness
  mcp_servers.asker.args: [mcp-asker]
  mcp_servers.asker.required: true
model:
  main:
    - call: { tool: ask }
    - say: No colour, then.
steps:
  - turn: Use the tool.
  - wait: mcpServer/elicitation/request
  - answer: cancel
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: cancel }]
      turns: [{ phase: completed }]
app:
  rule: APR-7
  why: The turn goes on after the user has said no to a question.
