title: An MCP server's question has no item, and is answered with an action and content
config:
  approval_policy: on-request
  mcp_servers.asker.command: $harness
  mcp_servers.asker.args: [mcp-asker]
  mcp_servers.asker.required: true
model:
  main:
    - call: { tool: ask }
    - say: Green it is.
steps:
  - turn: Use the tool.
  - wait: mcpServer/elicitation/request
  - expect:
      rule: [APR-1, APR-7]
      approvals: [{ method: mcpServer/elicitation/request, state: pending, item: null }]
      if_accepted: [{ id: 0, result: { action: accept, content: {} } }]
  - answer: { result: { action: accept, content: { colour: green } } }
  - wait: turn/completed
  - expect:
      rule: APR-2
      approvals: [{ state: resolved, decision: accept }]
      kind: mcpToolCall
      messages: [{ status: completed, detail: { result: { content: [{ text: accept }] } } }]
app:
  needs: cards
