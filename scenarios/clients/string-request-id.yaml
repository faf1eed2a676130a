title: An approval is asked under the id "53"
from: command-accepted
derive:
  - renumber: { request: item/commandExecution/requestApproval, id: "53" }
check:
  rule: APR-7
  why: An id keeps its JSON type; codex ignores 53 as an answer to "53".
  reply: It is made.
  answer: accept
