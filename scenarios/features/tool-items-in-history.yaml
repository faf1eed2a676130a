title: A search, an image and a hook's prompt each keep their one row when history is read
thread:
  config:
    bypass_hook_trust: true
    hooks.Stop:
      - hooks:
          - type: command
            command: >-
              grep -q '"stop_hook_active":true' || echo '{"decision":"block","reason":"Run the tests first."}'
model:
  main:
    - - item: { type: web_search_call, id: ws_1, status: completed, action: { type: search, query: dots } }
      - exec: echo iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4nGP4z8DwHwAFAAH/iZk9HQAAAABJRU5ErkJggg== | base64 -d > dot.png
    - call: { tool: view_image, args: { path: dot.png } }
    - say: It is a dot.
    - say: The tests pass.
steps:
  - turn: Look it up.
  - wait: turn/completed
  - restart: eof
  - resume: main
  - expect:
      rule: MSG-4
      messages:
        - kind: userMessage
        - kind: webSearch
        - kind: commandExecution
        - kind: imageView
        - text: It is a dot.
        - kind: hookPrompt
        - text: The tests pass.
app:
  needs: messages
