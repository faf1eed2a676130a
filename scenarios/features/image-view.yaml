title: The model looks at an image in the workspace
model:
  main:
    - exec: echo iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4nGP4z8DwHwAFAAH/iZk9HQAAAABJRU5ErkJggg== | base64 -d > dot.png
    - call: { tool: view_image, args: { path: dot.png } }
    - say: It is a red dot.
steps:
  - turn: What is in the picture?
  - wait: turn/completed
  - expect: { rule: MSG-3, kind: imageView, messages: [{ status: completed, detail: { path: { contains: dot.png } } }] }
check:
  rule: UNK-3
  why: An imageView item has only a path, and must not cost the client its turn.
  reply: It is a red dot.
