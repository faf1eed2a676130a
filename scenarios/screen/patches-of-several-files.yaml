title: One card is for three files, and the next for another
config: { sandbox_mode: read-only }
model:
  main:
    - exec: "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: alpha.txt\n+patched\n*** Add File: beta.txt\n+patched\n*** Add File: gamma.txt\n+patched\n*** End Patch\nEOF"
    - patch: delta.txt
    - say: Three of four are written.
steps:
  - turn: { say: Write the files., approvals: untrusted }
  - wait: item/fileChange/requestApproval
  - answer: accept
  - wait: item/fileChange/requestApproval
  - answer: decline
  - wait: turn/completed
  - expect:
      rule: [APR-10, TOOL-1]
      kind: fileChange
      messages: [{ status: completed }, { status: declined }]
      files: { gamma.txt: "patched\n", delta.txt: null }
app:
  needs: asks
  why: The request names no file. Its item does, and the card has to.
