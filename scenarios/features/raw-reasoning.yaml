title: Reasoning streams as raw text, and not as a summary
model:
  main:
    - - event: { type: response.output_item.added, item: { type: reasoning, id: rs_1, summary: [] } }
      - event: { type: response.reasoning_text.delta, content_index: 0, delta: Six times seven. }
      - gate: thought
      - event:
          type: response.output_item.done
          item: { type: reasoning, id: rs_1, summary: [], content: [{ type: reasoning_text, text: Six times seven. }] }
      - say: It is 42.
steps:
  - turn: What is it?
  - wait: item/reasoning/textDelta
  - expect: { rule: MSG-3, kind: reasoning, messages: [{ status: inProgress, text: Six times seven. }] }
  - release: thought
  - wait: turn/completed
  - expect: { rule: MSG-9, messages: [{}, { kind: reasoning, status: completed }, { text: It is 42. }] }
check:
  rule: MSG-9
  why: A reasoning delta has a `delta` as a message's has, and is no part of the reply.
  reply: It is 42.
  never: Six times seven.
