title: Pages that share no turn with what is known are placed by time, and then by direction
synthetic: true
steps:
  - send: { id: 1, method: thread/resume, params: { threadId: main } }
  - server: { id: 1, result: { thread: { id: main, turns: [{ id: c, status: completed, startedAt: 20 }] } } }
  - send: { id: 2, method: thread/turns/list, params: { threadId: main, cursor: next } }
  - server: { id: 2, result: { data: [{ id: b, status: failed, startedAt: 20, error: { message: Broke. } }] } }
  - send: { id: 3, method: thread/turns/list, params: { threadId: main, sortDirection: asc } }
  - server: { id: 3, result: { data: [{ id: a, status: parked, startedAt: 10 }] } }
  - send: { id: 4, method: thread/turns/list, params: { threadId: main } }
  - server: { id: 4, result: { data: [{ id: d, status: completed, startedAt: 20 }] } }
  - send: { id: 5, method: thread/turns/list, params: { threadId: main, sortDirection: asc, cursor: next } }
  - server: { id: 5, result: { data: [{ id: e, startedAt: 20 }] } }
  - expect:
      rule: [MSG-2, TURN-2]
      turns:
        - { id: a, phase: failed, occurredAtMs: 10000 }
        - { id: b, error: Broke. }
        - { id: c, occurredAtMs: 20000 }
        - { id: d }
        - { id: e, phase: running }
