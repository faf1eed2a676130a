title: A patch streams before its item has started
# The scripted model's own name gets no apply_patch tool.
config: { model: gpt-5.5, features.apply_patch_streaming_events: true }
model:
  main:
    - - event:
          type: response.output_item.added
          item: { type: custom_tool_call, id: ct_1, call_id: patch_1, name: apply_patch, input: "" }
      - event:
          { type: response.custom_tool_call_input.delta, item_id: ct_1, call_id: patch_1, delta: "*** Begin Patch\n*** Add File: note\n+one\n" }
      - gate: rest
      - event:
          type: response.output_item.done
          item:
            { type: custom_tool_call, id: ct_1, call_id: patch_1, name: apply_patch, input: "*** Begin Patch\n*** Add File: note\n+one\n*** End Patch\n" }
    - say: The note is written.
steps:
  - turn: Write a note.
  - wait: item/fileChange/patchUpdated
  - release: rest
  - wait: turn/completed
  - expect: { rule: MSG-3, kind: fileChange, messages: [{ status: completed }], files: { note: "one\n" } }
check:
  rule: UNK-3
  why: An item/fileChange/patchUpdated names an item that has not started yet.
  reply: The note is written.
