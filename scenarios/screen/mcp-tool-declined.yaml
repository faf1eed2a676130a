title: The user declines an MCP tool, whose item then fails
config:
  approval_policy: on-request
  sandbox_mode: read-only
  mcp_servers.asker.command: $harness
  mcp_servers.asker.args: [mcp-asker]
  mcp_servers.asker.required: true
  mcp_servers.asker.default_tools_approval_mode: prompt
model:
  main:
    - call: { tool: tell }
    - say: I will do without it.
steps:
  - turn: Use the tool.
  - wait: mcpServer/elicitation/request
  - answer: decline
  - wait: turn/completed
  - expect: { rule: TOOL-2, kind: mcpToolCall, messages: [{ status: failed }] }
app:
  needs: tools
  why: A call that did not run is not done.
