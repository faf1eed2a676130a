title: The model makes an image, whose bytes come in the item
config: { model_providers.mock.http_headers.x-openai-actor-authorization: mock }
model:
  main:
    # Older releases take an image from the model's stream, and newer ones fetch it for a tool call. Each ignores the other.
    - - item:
          { type: image_generation_call, id: ig_1, status: completed, revised_prompt: A dot., result: iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4nGP4z8DwHwAFAAH/iZk9HQAAAABJRU5ErkJggg== }
      - call: { tool: imagegen, args: { prompt: A dot. } }
    - say: Here is your dot.
steps:
  - turn: Draw a dot.
  - wait: turn/completed
  - expect: { rule: MSG-3, kind: imageGeneration, messages: [{ status: completed, detail: { result: { contains: iVBORw0KGgo } } }] }
check:
  rule: UNK-3
  why: The result of an imageGeneration item is an image, and no part of the reply.
  reply: Here is your dot.
  never: iVBORw0KGgo
