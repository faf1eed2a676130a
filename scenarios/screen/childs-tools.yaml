title: A child keeps a plan, searches and changes a file, and none of that is its parent's
config: { sandbox_mode: read-only, tools.update_plan.enabled: true }
thread: { approvalPolicy: untrusted }
model:
  main:
    - spawn: ant
    - join: ant
    - say: The helper has done it.
  ant:
    - [gate: go, call: { tool: update_plan, args: { plan: [{ step: Dig a tunnel, status: in_progress }] } }]
    - - item: { type: web_search_call, id: ws_1, status: completed, action: { type: search, query: how deep ants dig } }
      - patch: tunnel.txt
    - say: Ants have dug it.
steps:
  - turn: Start a helper.
  - wait: { method: item/started, frame: { params: { item: { tool: wait } } } }
  - release: go
  - wait: { method: item/fileChange/requestApproval, thread: ant }
  - answer: { thread: ant }
  - wait: { method: turn/completed, thread: ant }
  - wait: turn/completed
  - expect: { rule: [KID-2, APR-10], kind: [webSearch, fileChange], messages: [{ thread: ant }, { thread: ant }] }
app:
  needs: tools
  why: A child's rows are its own, and its card names the file of its own item.
