title: An approval offers an empty amendment, and objects among its decisions
from: command-accepted
derive:
  - edit:
      at: item/commandExecution/requestApproval
      set:
        /params/proposedExecpolicyAmendment: []
        /params/availableDecisions:
          - { acceptWithExecpolicyAmendment: { execpolicy_amendment: [] } }
          - { applyNetworkPolicyAmendment: { network_policy_amendment: { host: example.com, action: allow } } }
          - accept
          - cancel
check:
  rule: [UNK-3, APR-7]
  why: Not every decision on offer is a word, and an amendment may have no words at all.
  reply: It is made.
  answer: accept
