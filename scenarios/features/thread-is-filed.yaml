title: A thread is archived, brought back and filed, which changes no row
model:
  main:
    - say: First reply.
    - say: Second reply.
steps:
  - turn: One.
  - wait: turn/completed
  - request: { method: thread/archive, params: { threadId: $main } }
  - wait: thread/archived
  - request: { method: thread/unarchive, params: { threadId: $main } }
  - wait: thread/unarchived
  - resume: main
  - when:
      needs: { method: thread/section/changed }
      steps:
        - request: { method: threadSection/create, params: { name: Later }, keep: { section: /section/id }, unchecked: true }
        - request: { method: thread/section/move, params: { threadId: $main, sectionId: $section }, unchecked: true }
        - wait: thread/section/changed
  - when:
      needs: { method: thread/attachment/add }
      steps:
        - request:
            method: thread/attachment/add
            params: { threadId: $main, attachmentType: note, identityKey: first, payload: {} }
            unchecked: true
        - wait: thread/attachment/updated
  - when:
      needs: { method: thread/project/updated }
      steps:
        - request:
            method: project/create
            params: { idempotencyKey: first, name: Shelf, roots: [] }
            keep: { project: /project/id }
            unchecked: true
        - request: { method: thread/metadata/update, params: { threadId: $main, projectId: $project } }
        - wait: thread/project/updated
  - turn: Two.
  - wait: turn/completed
  - expect:
      rule: MSG-4
      turns: [{ phase: completed }, { phase: completed }]
      messages: [{ text: One. }, { text: First reply. }, { text: Two. }, { text: Second reply. }]
app:
  skip: its point is requests that no action of a user calls for
