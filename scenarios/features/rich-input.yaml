title: Input has images, a skill and a mention before its text, and is one message live and in history
model:
  main:
    - say: I see two dots.
steps:
  - turn:
      say: What do you see?
      params:
        input:
          - { type: image, url: "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4nGP4z8DwHwAFAAH/iZk9HQAAAABJRU5ErkJggg==" }
          - { type: localImage, path: dot.png }
          - { type: skill, name: counting, path: skills/counting/SKILL.md }
          - { type: mention, name: album, path: "app://album" }
          - { type: text, text: What do you see? }
  - wait: turn/completed
  - restart: eof
  - resume: main
  - expect: { rule: [MSG-1, MSG-4], messages: [{ text: What do you see?, status: completed }, { text: I see two dots. }] }
  - stop: eof
  - client: fresh
  - resume: main
  - expect: { rule: MSG-4, messages: [{ kind: userMessage, text: What do you see? }, { text: I see two dots. }] }
app:
  needs: messages
