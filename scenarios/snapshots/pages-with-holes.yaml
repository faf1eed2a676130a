title: A turn that is new in a page goes between its neighbours there, and then by its time
synthetic: true
steps:
  - send: { id: 1, method: thread/start }
  - server: { id: 1, result: { thread: { id: main } } }
  - send: { id: 2, method: thread/turns/list, params: { threadId: main, sortDirection: asc } }
  - server:
      id: 2
      result:
        data:
          - { id: c, status: completed, startedAt: 10 }
          - { id: d, status: completed, startedAt: 20 }
          - { id: f, status: completed, startedAt: 40 }
  - send: { id: 3, method: thread/turns/list, params: { threadId: main, sortDirection: asc } }
  - server: { id: 3, result: { data: [{ id: c }, { id: e, status: completed, startedAt: 30 }, { id: f }] } }
  - send: { id: 4, method: thread/turns/list, params: { threadId: main, cursor: next } }
  - server: { id: 4, result: { data: [{ id: b, status: completed, startedAt: 5 }, { id: a, status: completed, startedAt: 5 }] } }
  - expect:
      rule: MSG-2
      turns: [{ id: a }, { id: b }, { id: c }, { id: d }, { id: e }, { id: f }]
