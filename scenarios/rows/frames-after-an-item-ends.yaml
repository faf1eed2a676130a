title: Frames that come late or twice leave a completed item as it is
synthetic: true
steps:
  - send: { id: 1, method: thread/start, params: {} }
  - server: { id: 1, result: { thread: { id: T } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: agentMessage, id: m, text: First. } } }
  - server: { method: item/started, params: { threadId: T, turnId: u, item: { type: agentMessage, id: m, text: "" } } }
  - server: { method: item/agentMessage/delta, params: { threadId: T, turnId: u, itemId: m, delta: Fir } }
  - expect: { rule: MSG-11, messages: [{ status: completed, text: First. }] }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: agentMessage, id: m, text: First. } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: commandExecution, id: c, command: ls, status: declined } } }
  - server:
      method: item/completed
      params: { threadId: T, turnId: u, item: { type: commandExecution, id: c, command: ls, status: failed, aggregatedOutput: Rejected. } }
  - expect: { rule: MSG-11, messages: [{ text: First. }, { status: declined, text: "" }] }
  # The model has used each id again.
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: agentMessage, id: m, text: Second. } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: commandExecution, id: c, command: pwd } } }
  - expect: { rule: MSG-11, messages: [{ text: First. }, { subject: [ls] }, { text: Second. }, { subject: [pwd] }] }
