# Why no recording has these. `corpus coverage` prints the reasons. A test fails if a built-in version has
# a gap that is not here, or if a name here is a gap of no built-in version.

serverRequests:
  - why: Only a conversation of the first protocol gets it, and no release since 0.142.5 can start one.
    missing: [applyPatchApproval, execCommandApproval]

notifications:
  - why: Codex never sends it. Items say the same.
    missing: [thread/compacted, item/fileChange/outputDelta]
  - why: Codex only logs the progress that an MCP server reports.
    missing: [item/mcpToolCall/progress]
  - why: Codex answers thread/prediction/request with "not implemented yet".
    missing: [thread/prediction/updated]
  - why: Before 0.154 it takes half an hour with no client.
    missing: [thread/closed]
  - why: It comes only if a background score lands between two reviews, and no frame says when it has.
    missing: [autoApprovalReview/strictReviewRequired]
  - why: Only the Amazon Bedrock provider sends it, and a scenario must not lead codex to look for AWS credentials.
    missing: [modelProvider/authRecoveryStarted, modelProvider/authRecoveryCompleted]
  - why: It takes a second server, `codex exec-server`, which no step of a scenario starts.
    missing: [thread/environment/connected, thread/environment/disconnected]
  - why: It takes a realtime model, and the scripted model speaks only the Responses API.
    missing:
      - thread/realtime/started
      - thread/realtime/sdp
      - thread/realtime/itemAdded
      - thread/realtime/item/started
      - thread/realtime/item/completed
      - thread/realtime/item/transcript/delta
      - thread/realtime/outputAudio/delta
      - thread/realtime/transcript/delta
      - thread/realtime/transcript/done
  - why: It takes a login in a browser, or a catalogue on the network.
    missing: [account/gatewayOAuth/changed, mcpServer/oauthLogin/completed, app/list/updated]
  - why: It belongs to Windows, and the corpus is recorded on Linux.
    missing: [windows/worldWritableWarning, windowsSandbox/setupCompleted]
  - why: It follows a request outside any turn, so only the client that asks for it gets it. No scenario asks yet.
    missing:
      - command/exec/outputDelta
      - process/outputDelta
      - process/exited
      - fs/changed
      - fuzzyFileSearch/sessionUpdated
      - fuzzyFileSearch/sessionCompleted
      - externalAgentConfig/import/progress
      - externalAgentConfig/import/completed
      - mcpServer/event/stream/notification
      - thread/sample/textDelta
      - thread/search/partial
  - why: It is about the user's setup and no turn, and no scenario changes a skill or uses what 0.142.5 deprecates.
    missing: [skills/changed, deprecationNotice]
