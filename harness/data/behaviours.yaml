# What a scenario can name in `needs: { behaviour: NAME }`. The generator of sessions follows these too.
# Codex has a behaviour if, by the end of `probe`, it has sent the frame that `shows` describes.

renumbers-history:
  does: History has ids such as item-1 in place of the live ones, and omits commands.
  probe:
    model: { main: [say: A reply.] }
    steps: [turn: Answer., wait: turn/completed, restart: eof, resume: main]
  shows: { reply_to: thread/resume, frame: { result: { thread: { turns: [items: [id: item-1, {}]] } } } }

renumbers-running-turn:
  does: A resume gives ids such as item-1 to the items of the turn that is running.
  probe:
    model: { main: [gate: never] }
    steps: [turn: Answer., reach: never, resume: main]
  shows: { reply_to: thread/resume, frame: { result: { thread: { turns: [items: [id: item-1]] } } } }

shows-waiting-command:
  does: A resume shows the command that waits for approval.
  probe:
    model: { main: [exec: touch marker] }
    steps: [turn: { say: Make it., approvals: untrusted }, wait: item/commandExecution/requestApproval, resume: main]
  shows: { reply_to: thread/resume, frame: { result: { thread: { turns: [items: [{}, type: commandExecution]] } } } }

keeps-declined-command:
  does: History has a command that was declined.
  probe:
    model: { main: [exec: touch marker, say: It is not made.] }
    steps:
      - turn: { say: Make it., approvals: untrusted }
      - wait: item/commandExecution/requestApproval
      - answer: decline
      - wait: turn/completed
      - read: main
  shows: { reply_to: thread/read, frame: { result: { thread: { turns: [items: [{}, status: declined, {}]] } } } }

misreports-failure:
  does: A failed turn reads back as completed.
  probe:
    model: { main: [fail: invalid_prompt] }
    steps: [turn: Answer., wait: turn/completed, restart: eof, resume: main]
  shows: { reply_to: thread/resume, frame: { result: { thread: { turns: [status: completed] } } } }

refuses-empty-thread:
  does: A thread with no turn cannot be resumed after a restart.
  probe:
    steps: [start: main, restart: eof, resume: { reply: later }, wait: { reply_to: thread/resume }]
  shows: { reply_to: thread/resume, frame: { error: {} } }

rolls-back:
  does: A thread takes thread/rollback. Some releases have the method, and refuse it for every new thread.
  probe:
    model: { main: [say: A reply.] }
    steps:
      - turn: Answer.
      - wait: turn/completed
      - request: { method: thread/rollback, params: { threadId: $main, numTurns: 1 }, unchecked: true, reply: later }
      - wait: { reply_to: thread/rollback }
  shows: { reply_to: thread/rollback, frame: { result: {} } }

summarises-turn:
  does: The frame turn/completed holds the turn's last answer.
  probe: { from: plain-turn }
  shows: { method: turn/completed, frame: { params: { turn: { items: [{}] } } } }

names-running-turn:
  does: A turn/start during a turn returns that turn's id, and not one that never starts.
  probe: { from: second-start-steers }
  shows: { reply_to: turn/start, frame: { result: { turn: { id: main/1 } } }, nth: 2 }

steering-cuts-in:
  does: Steering abandons the message that is streaming.
  probe:
    model: { main: [[delta: "Going ", gate: never], say: Going right.] }
    steps: [turn: Go left., wait: item/agentMessage/delta, steer: "No, go right."]
  shows: { method: turn/completed }
  within: 4

refuses-input-in-compaction:
  does: Input during a manual compaction is refused, and not lost.
  probe:
    model: { main: [say: A reply., gate: never] }
    steps:
      - turn: First.
      - wait: { reply_to: turn/start }
      - wait: turn/completed
      - compact: main
      - reach: never
      - turn: { say: Second., reply: later }
      - wait: { reply_to: turn/start }
  shows: { reply_to: turn/start, frame: { error: {} } }

echoes-despite-compaction:
  does: Input is echoed even if the compaction before it fails.
  probe:
    config: { model_auto_compact_token_limit: 50000 }
    model: { main: [[say: A long reply., usage: 90000], fail: invalid_prompt] }
    steps: [turn: First., wait: turn/completed, turn: Second., wait: turn/completed]
  shows: { method: item/completed, item: userMessage, nth: 2 }

echoes-despite-stop:
  does: Input is echoed even if the compaction before it is stopped.
  probe:
    config: { model_auto_compact_token_limit: 50000 }
    model: { main: [[say: A long reply., usage: 90000], gate: never] }
    steps: [turn: First., wait: turn/completed, turn: Second., reach: never, interrupt: main, wait: turn/completed]
  shows: { method: item/completed, item: userMessage, nth: 2 }

retries-any-compaction:
  does: A compaction is tried again whatever its error.
  probe:
    config: { model_auto_compact_token_limit: 50000, model_providers.mock.stream_max_retries: 1 }
    model: { main: [[say: A long reply., usage: 90000], fail: invalid_prompt, fail: invalid_prompt] }
    steps: [turn: First., wait: turn/completed, turn: Second., wait: turn/completed]
  shows: { method: error, frame: { params: { willRetry: true } } }

declines-on-stop:
  does: A stop completes the command that waits for approval, as declined.
  probe: { from: command-interrupted }
  shows: { method: item/completed, item: commandExecution }

declines-after-a-drop:
  does: A command that is declined after a dropped connection completes.
  probe: { from: declined-after-a-drop }
  shows: { method: item/completed, item: commandExecution }

starts-child-activity:
  does: A subAgentActivity item has an item/started.
  probe: &child
    config: { features.multi_agent_v2: true }
    model: { main: [spawn: ant, say: I am done.], ant: [[gate: last, say: Ants march.]] }
    steps: [turn: Start a helper., wait: turn/completed, release: last, wait: { method: turn/completed, thread: ant }]
  shows: { method: item/started, item: subAgentActivity }

reports-child-end:
  does: A child's end adds a subAgentActivity item to its parent's turn, though that has ended.
  probe: *child
  shows: { method: item/completed, frame: { params: { item: { kind: completed } } } }
  within: 4

sleeps-by-clock:
  does: The sleep tool is switched on under features.current_time_reminder.
  probe:
    steps:
      - request: { method: thread/start, params: { config: { features.current_time_reminder.sleep_tool: true } }, reply: later }
      - wait: { reply_to: thread/start }
  shows: { reply_to: thread/start, frame: { result: {} } }

unloads-on-demand:
  does: The setting thread_unload_delay_secs says how soon a thread with no client is closed.
  probe:
    config: { thread_unload_delay_secs: 0 }
    steps: [start: main, request: { method: thread/unsubscribe, params: { threadId: $main } }]
  shows: { method: thread/closed }
  within: 4

locks-threads:
  does: A thread cannot be resumed while another live process has it.
  probe:
    model: { main: [say: A reply.] }
    steps:
      - turn: Answer.
      - wait: turn/completed
      - client: other
      - resume: { reply: later }
      - wait: { reply_to: thread/resume }
  shows: { reply_to: thread/resume, frame: { error: {} } }
