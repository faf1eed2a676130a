title: A request for a file change gets its files from an item that comes after it
synthetic: true
steps:
  - send: { id: 1, method: thread/start, params: {} }
  - server: { id: 1, result: { thread: { id: T } } }
  - server: { id: 0, method: item/fileChange/requestApproval, params: { threadId: T, turnId: u, itemId: b } }
  - server: { method: item/started, params: { threadId: T, turnId: u, item: { type: fileChange, id: a, changes: [{ path: /other }] } } }
  - expect: { rule: APR-11, approvals: [{ subject: [] }] }
  - server:
      method: item/started
      params:
        threadId: T
        turnId: u
        item: { type: fileChange, id: b, changes: [{ path: /new }, { path: /from, kind: { type: update, move_path: /to } }] }
  - expect: { rule: APR-11, polled: true, approvals: [{ state: pending, subject: [/new, /from, /to] }] }
