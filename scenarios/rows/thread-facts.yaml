title: A thread has its tokens and its name, and is closed from its archiving until a resume
model:
  main:
    - [usage: 100, say: First reply.]
    - [usage: 50, say: Second reply.]
steps:
  - start: main
  - expect: { rule: KID-9, threads: [{ tokens: null, name: null, archived: false, closed: false }] }
  - turn: One.
  - wait: turn/completed
  - turn: Two.
  - wait: turn/completed
  - request: { method: thread/name/set, params: { threadId: $main, name: Shelves } }
  - wait: thread/name/updated
  - expect: { rule: KID-9, threads: [{ tokens: 150, name: Shelves, archived: false, closed: false }] }
  - request: { method: thread/archive, params: { threadId: $main } }
  - wait: thread/archived
  - expect: { rule: KID-9, threads: [{ archived: true, closed: true }] }
  - request: { method: thread/unarchive, params: { threadId: $main } }
  - wait: thread/unarchived
  - expect: { rule: KID-9, threads: [{ archived: false, closed: true }] }
  - resume: main
  - expect: { rule: KID-9, polled: true, threads: [{ archived: false, closed: false }] }
  - restart: eof
  - turn: { say: Three., reply: error }
  - expect: { rule: KID-9, threads: [{ closed: true }] }
  - stop: eof
  - client: later
  - resume: main
  - expect: { rule: KID-9, threads: [{ name: Shelves, closed: false }] }
app:
  skip: its point is rows of the projection
