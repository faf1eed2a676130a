title: A reply has a list, a code block and characters that HTML must escape
model:
  main:
    - say: &reply |-
        The loop reads one element too many. I changed **two** things:

        1. `i <= len` is now `i < len`.
        2. The guard checks that a < b && b > 0 before it divides.

        ```rust
        fn total(items: &Vec<u32>) -> u32 {
            items.iter().filter(|n| **n > 0 && **n < 100).sum()
        }
        ```

        > The "empty" case isn't tested yet.
steps:
  - turn: Why does the total panic?
  - wait: turn/completed
  - expect: { rule: MSG-10, kind: agentMessage, messages: [{ text: *reply }] }
check:
  rule: MSG-10
  why: A reply has lines and Markdown, and its `<` and `&` are text.
  reply: *reply
