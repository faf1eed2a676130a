title: A search, two commands, a file change and a call keep their rows when history is read
config:
  mcp_servers.asker.command: $harness
  mcp_servers.asker.args: [mcp-asker]
  mcp_servers.asker.required: true
  mcp_servers.asker.default_tools_approval_mode: approve
model:
  main:
    - - item: { type: web_search_call, id: ws_1, status: completed, action: { type: search, query: tallest tree } }
      - exec: echo measured in metres
    - patch: notes.txt
    - call: { tool: tell }
    - exec: echo no such tree; exit 3
    - say: That is all.
steps:
  - turn: Find out about trees.
  - wait: turn/completed
  - restart: kill
  - resume: main
  - expect:
      rule: TOOL-1
      kind: [webSearch, fileChange, mcpToolCall]
      messages: [{ kind: webSearch }, { kind: fileChange, status: completed }, { kind: mcpToolCall, status: completed }]
app:
  needs: tools
  why: History has the items that the app has heard already, or on some releases only a part of them.
