title: An MCP tool waits for approval, which comes as an elicitation with an empty form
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
    - say: The tool has answered.
steps:
  - turn: Use the tool.
  - wait: { method: mcpServer/elicitation/request, frame: { params: { _meta: { codex_approval_kind: mcp_tool_call } } } }
  - expect: { rule: [APR-1, APR-9], approvals: [{ state: pending, item: null }] }
  - answer: accept
  - wait: turn/completed
  - expect: { rule: APR-7, approvals: [{ state: resolved, decision: accept }], kind: mcpToolCall, messages: [{ status: completed }] }
check:
  rule: APR-7
  why: The approval of an MCP tool is an elicitation, so it takes { action, content } or an error, and no decision.
  reply: The tool has answered.
