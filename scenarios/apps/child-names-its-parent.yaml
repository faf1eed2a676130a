title: An activity item of a child names that child's parent
from: child-v2
derive:
  - insert:
      after: { method: item/completed, thread: ant, item: agentMessage }
      server:
        - method: item/completed
          params:
            threadId: $ant
            turnId: $ant/1
            completedAtMs: 0
            item: { type: subAgentActivity, id: call_up, kind: interacted, agentThreadId: $main, agentPath: /root }
app:
  rule: KID-8
  why: An activity item names whoever was spoken to, and that may be the parent.
  needs: children
