title: A client that keeps the clock is asked for the time
needs: { method: currentTime/read }
config: { features.current_time_reminder.enabled: true, features.current_time_reminder.clock_source: external }
serves: { currentTime/read: { currentTimeAt: 1800000000 } }
model:
  main:
    - say: It is morning.
steps:
  - turn: What time is it?
  - wait: currentTime/read
  - wait: turn/completed
  - expect: { rule: TURN-3, turns: [{ phase: completed }], approvals: [], messages: [{}, { text: It is morning. }] }
app:
  skip: only a client that has taken over the clock is asked
