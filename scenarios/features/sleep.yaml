title: The model sleeps in the middle of its turn
model:
  main:
    - call: { tool: sleep, args: { duration_ms: 10 } }
    - say: I am awake.
steps:
  - when:
      needs: { behaviour: sleeps-by-clock }
      steps:
        - start: { params: { config: { features.current_time_reminder: { enabled: true, sleep_tool: true } } } }
      else:
        - start: { params: { config: { features.sleep_tool: true } } }
  - turn: Wait a moment.
  - wait: turn/completed
  - expect: { rule: MSG-3, kind: sleep, messages: [{ status: completed, detail: { durationMs: 10 } }] }
check:
  rule: UNK-3
  why: A sleep item has only a duration, and must not cost the client its turn.
  reply: I am awake.
