title: A prompt has several lines, and a code block
model:
  main:
    - say: |-
        The tag is never closed. Use this:

        ```html
        <p class="note">Fish &amp; chips</p>
        ```
steps:
  - turn: &prompt |-
      Why does the page go blank when x < 3 && y > 4?

      ```html
      <p class="note">Fish &amp; chips
      ```

      Keep the `class` as it is.
  - wait: turn/completed
  - expect: { rule: MSG-10, kind: userMessage, messages: [{ text: *prompt }] }
check:
  rule: [MSG-7, MSG-10]
  why: A prompt goes to codex whole, and is shown as it was typed.
  reply: The tag is never closed.
