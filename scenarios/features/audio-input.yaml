title: Input is sound alone, with no text
needs: { field: UserInput.localAudio }
model:
  main:
    - say: I hear nothing.
steps:
  - turn:
      say: ""
      params:
        input:
          - { type: audio, url: "data:audio/wav;base64,UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA=" }
          - { type: localAudio, path: silence.wav }
  - wait: turn/completed
  - restart: eof
  - resume: main
  - expect: { rule: [MSG-1, MSG-4], messages: [{ kind: userMessage, text: "", status: completed }, { text: I hear nothing. }] }
