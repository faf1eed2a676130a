# `replay` answers from this recording what another recording has no answer to, and plays its
# thread for a side thread, which clients open to make a title.
title: Requests that are about no turn change no row
model:
  main:
    - say: '{"title":"A replayed session"}'
steps:
  - request: account/read
  - request: getAuthStatus
  - request: { method: config/read, params: { includeLayers: false } }
  - request: { method: config/read, params: { includeLayers: true } }
  - request: configRequirements/read
  - request: model/list
  - request: modelProvider/capabilities/read
  - request: skills/list
  - request: hooks/list
  - request: app/list
  - request: plugin/list
  - request: experimentalFeature/list
  - request: permissionProfile/list
  - request: collaborationMode/list
  - request: mcpServerStatus/list
  - request: thread/list
  - request: thread/loaded/list
  - request: { method: account/rateLimits/read, reply: error }
  - when:
      needs: { method: modelProvider/list }
      steps:
        - request: { method: modelProvider/list, unchecked: true }
  - when:
      needs: { method: account/bedrock/checkGovCloudRequirements }
      steps:
        - request: { method: account/bedrock/checkGovCloudRequirements, unchecked: true }
  - turn: Make a title.
  - wait: turn/completed
  - request: { method: thread/name/set, params: { threadId: $main, name: A replayed session } }
  - request: { method: thread/goal/get, params: { threadId: $main } }
  - request: { method: thread/backgroundTerminals/list, params: { threadId: $main } }
  - request: { method: thread/settings/update, params: { threadId: $main } }
  - request: { method: thread/unsubscribe, params: { threadId: $main } }
  - expect: { rule: TURN-6, turns: [{ phase: completed }], messages: [{}, { kind: agentMessage }] }
app:
  skip: its point is requests that no action of a user calls for
