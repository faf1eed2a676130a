title: A derived case
from: plain-turn
derive:
  - replace: { text: model., with: { text: "again. ", times: 3 } }
  - insert: { after: turn/started, server: [{ method: future/thing }], stderr: [noise] }
  - deliver: at_once
check: { rule: UNK-1, why: It must go on., status: [completed], reply: Hello from, never: Bye }
