title: A line on stdout is not JSON, as a shell's start-up file may print
from: plain-turn
derive:
  - insert: { after: { reply_to: initialize }, server: ["Now using node v22.18.0 (npm v10.9.3)"] }
  - insert: { after: item/agentMessage/delta, server: ["warning: {not a frame"] }
check:
  rule: WIRE-7
  why: A line that is no frame must be skipped, and the next one read.
  reply: Hello from the model.
