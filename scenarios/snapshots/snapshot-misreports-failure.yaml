title: A turn that was seen to fail stays failed, though 0.142.5 reads it back as completed
model:
  main:
    - fail: invalid_prompt
steps:
  - turn: Answer.
  - wait: turn/completed
  - restart: eof
  - resume: { reply: later }
  - when:
      codex: "<0.177"
      steps:
        - wait: { reply_to: thread/resume, frame: { result: { thread: { turns: [{ status: completed }] } } } }
  - when:
      codex: ">=0.177"
      steps:
        - wait: { reply_to: thread/resume, frame: { result: { thread: { turns: [{ status: failed }] } } } }
  - expect: { rule: TURN-5, turns: [{ phase: failed }] }
