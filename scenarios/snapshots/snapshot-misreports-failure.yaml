title: A turn that was seen to fail stays failed, even if codex reads it back as completed
model:
  main:
    - fail: invalid_prompt
steps:
  - turn: Answer.
  - wait: turn/completed
  - restart: eof
  - resume: { reply: later }
  - when:
      needs: { behaviour: misreports-failure }
      steps:
        - wait: { reply_to: thread/resume, frame: { result: { thread: { turns: [{ status: completed }] } } } }
      else:
        - wait: { reply_to: thread/resume, frame: { result: { thread: { turns: [{ status: failed }] } } } }
  - expect: { rule: TURN-5, turns: [{ phase: failed }] }
