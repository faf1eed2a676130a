title: Each kind of request and of tool has its subject
synthetic: true
steps:
  - send: { id: 1, method: thread/start, params: {} }
  - server: { id: 1, result: { thread: { id: T } } }
  - server: { id: 0, method: item/tool/requestUserInput, params: { threadId: T, questions: [{ question: "Which?" }, { question: "Why?" }] } }
  - server: { id: 1, method: mcpServer/elicitation/request, params: { threadId: T, message: "Which colour?" } }
  - server: { id: 2, method: item/tool/call, params: { threadId: T, tool: lookup } }
  - server: { id: 3, method: item/commandExecution/requestApproval, params: { threadId: T, networkApprovalContext: { host: example.com } } }
  - server:
      id: 4
      method: item/permissions/requestApproval
      params: { threadId: T, permissions: { network: { enabled: true }, fileSystem: { read: [/in], write: [/out] } } }
  - server:
      id: 5
      method: item/permissions/requestApproval
      params:
        threadId: T
        permissions:
          network: { enabled: false }
          fileSystem:
            write: [/out]
            entries:
              - { access: write, path: { type: path, path: /out } }
              - { access: read, path: { type: glob_pattern, pattern: "*.md" } }
              - { access: write, path: { type: special, value: { kind: tmpdir } } }
  - server: { id: 6, method: execCommandApproval, params: { conversationId: T, command: [touch, marker] } }
  - server: { id: 7, method: applyPatchApproval, params: { conversationId: T, fileChanges: { /notes: {} } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: mcpToolCall, id: a, tool: ask } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: dynamicToolCall, id: b, tool: lookup } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: webSearch, id: c, query: dots } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: webSearch, id: d, query: "", action: { url: "https://example.com/" } } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: imageView, id: e, path: /dot.png } } }
  - server: { method: item/completed, params: { threadId: T, turnId: u, item: { type: imageGeneration, id: f, revisedPrompt: A dot. } } }
  - expect:
      rule: APR-11
      approvals:
        - subject: ["Which?", "Why?"]
        - subject: ["Which colour?"]
        - subject: [lookup]
        - subject: [example.com]
        - subject: [network, read /in, write /out]
        - subject: [write /out, read *.md, write tmpdir]
        - subject: [touch marker]
        - subject: [/notes]
      messages:
        - subject: [ask]
        - subject: [lookup]
        - subject: [dots]
        - subject: ["https://example.com/"]
        - subject: [/dot.png]
        - subject: [A dot.]
