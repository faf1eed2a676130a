title: The history in a resume has an item and a phase that nobody knows
from: resume-renumbered-ids
derive:
  - edit:
      at: { reply_to: thread/resume }
      set:
        /result/thread/turns/0/items/1/phase: whisper
        /result/thread/turns/0/items/-: { type: hologram, id: h1 }
check:
  rule: [UNK-3, MSG-4]
  why: One new value in the history must not make the thread impossible to resume.
  reply: [First words., Last words.]
  needs: resume
app:
  skip: its point is a read of history, which no action of a user calls for
