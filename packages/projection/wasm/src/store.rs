//! Turns what the wrapper passes into records and commands, and events into a reply.

use std::error::Error;
use std::mem;

use codex_projection::recording::{DEFAULT_CLIENT, Decoder, Entry};
use codex_projection::wire::{Line, LineSplitter, MAX_FRAME_BYTES};
use codex_projection::{
    Body, CallError, CommandError, Commands, Event, Frame, Outbox, Record, Reducer, Request, Side,
};
use memchr::memmem;
use serde::Serialize;

use crate::message::{Notice, Order, Reply};

pub struct Store {
    fold: Fold,
    commands: Commands,
    /// The unfinished line of the server, and that of the client.
    lines: [LineSplitter; 2],
    recording: Decoder,
}

struct Fold {
    reducer: Reducer,
    outbox: Outbox,
    /// It numbers the server's process too, since a new connection may be to any.
    conn: u32,
    watched: Vec<String>,
    reply: Reply,
}

impl Default for Store {
    fn default() -> Self {
        // It has no clock. A page's own can be ahead of codex's, and would then put a prompt after
        // the rows of the sub-agents that it led to.
        let (reducer, reply) = (Reducer::new(), Reply::default());
        Self {
            fold: Fold { reducer, outbox: Outbox::default(), conn: 0, watched: Vec::new(), reply },
            commands: Commands::new(""),
            lines: [(); 2].map(|()| LineSplitter::new(MAX_FRAME_BYTES)),
            recording: Decoder::new(),
        }
    }
}

impl Store {
    /// All that has come about since the last reply, with the requests that can be sent now.
    pub fn reply(&mut self) -> Reply {
        while let Some(frame) = self.next_frame() {
            self.fold.write(frame);
        }
        mem::take(&mut self.fold.reply)
    }

    pub fn take_bytes(&mut self, from: Side, bytes: &[u8]) {
        self.lines[usize::from(from == Side::Client)]
            .feed(bytes, |line| self.fold.line(from, line));
    }

    pub fn take_frame(&mut self, from: Side, bytes: &[u8]) {
        let line = match bytes.len() {
            length if length > MAX_FRAME_BYTES => Line::Oversized(length as u64),
            _ => Line::Whole(bytes),
        };
        self.fold.line(from, line);
    }

    pub fn take_recording(&mut self, bytes: &[u8]) {
        if let Err(error) = self.recording.feed(bytes, |entry| self.fold.entry(entry)) {
            (self.recording, self.fold.reply.error) = (Decoder::new(), Some(error.to_string()));
        }
    }

    pub fn take_order(&mut self, json: &[u8]) {
        self.fold.reply.error = self.obey(json).err().map(|error| error.to_string());
    }

    fn obey(&mut self, json: &[u8]) -> Result<(), Box<dyn Error>> {
        // By way of a tree, so that an error names no place in a text that the user never saw.
        let order = serde_json::from_slice(json).and_then(serde_json::from_value);
        let order = order.map_err(|error| format!("an argument is wrong: {error}"))?;
        let Self { fold, commands, .. } = self;
        let approval = |thread: &str, id| fold.reducer.approval_by_id(thread, id);
        match order {
            Order::Prefix(prefix) => *commands = Commands::new(&prefix),
            Order::Open => {
                self.flush();
                // What waited for the old connection fails with it, and is not written to the new one.
                self.fold.body(Body::Close);
                while let Some(frame) = self.next_frame() {
                    self.fold.line(Side::Client, Line::Whole(frame.as_bytes()));
                }
                self.fold.conn += 1;
                self.fold.body(Body::Open { client: DEFAULT_CLIENT.into() });
            }
            Order::End { exited } => {
                self.flush();
                if exited {
                    self.fold.body(Body::Exit { code: None, signal: None });
                }
                self.fold.body(Body::Close);
            }
            Order::EndRecording => {
                mem::take(&mut self.recording).finish(|entry| self.fold.entry(entry))?;
                self.fold.reply.note(self.fold.reducer.finish().to_vec());
            }
            Order::Watch(method) if fold.watched.contains(&method) => {}
            Order::Watch(method) => fold.watched.push(method),
            Order::Roots => fold.reply.give(Vec::from_iter(fold.reducer.roots())),
            Order::Projection => fold.reply.give(fold.reducer.projection()),
            Order::Changes { thread, after } => {
                fold.reply.give(fold.reducer.changes(&thread, after))
            }
            Order::Queued { thread } => {
                fold.reply.give(Vec::from_iter(fold.outbox.queued(&thread)))
            }
            Order::Initialize { name, version } => {
                fold.request(commands.initialize(&name, &version))
            }
            Order::Initialized => fold.write(Commands::INITIALIZED.into()),
            Order::Send { thread, text } => fold.request(commands.submit(&thread, &text).0),
            Order::SendWith { thread, params } => {
                fold.request(commands.submit_with(&thread, params).0)
            }
            Order::Steer { thread, text } => {
                fold.request(commands.steer(&fold.reducer, &thread, &text)?.0)
            }
            Order::Interrupt { thread } => {
                fold.request(commands.interrupt(&fold.reducer, &thread)?)
            }
            Order::Compact { thread } => fold.request(commands.compact(&thread)),
            Order::Resume { thread } => fold.request(commands.resume(&thread)),
            Order::List { cursor } => fold.request(commands.list(cursor.as_deref())),
            Order::Archive { thread } => fold.request(commands.archive(&thread)),
            Order::Fork { thread } => fold.request(commands.fork(&thread)),
            Order::Undo { thread } => fold.request(commands.undo(&fold.reducer, &thread)?),
            Order::Review { thread, instructions } => {
                fold.request(commands.review(&thread, &instructions))
            }
            Order::Queue { thread, text } => {
                fold.reply.changed = true;
                fold.request(commands.queue(&thread, &text).0)
            }
            Order::Answer { thread, ref id, decision } => {
                let row = approval(&thread, id).ok_or(CommandError::NotAnswerable)?;
                fold.write(Commands::answer(&fold.reducer, row, &decision)?)
            }
            Order::Redrive { thread, ref id } => {
                let row = approval(&thread, id).ok_or(CommandError::NotRedrivable)?;
                fold.request(commands.redrive(&fold.reducer, row)?.0)
            }
            Order::Request { method, params, unchecked: true } => {
                fold.request(commands.unchecked(&method, params))
            }
            Order::Request { method, params, .. } => {
                let unknown = |_| {
                    format!("`{method}` is not a known request; `requestUnchecked` sends it anyway")
                };
                fold.request(commands.request(&method, params).map_err(unknown)?)
            }
        }
        Ok(())
    }

    fn next_frame(&mut self) -> Option<String> {
        self.fold.outbox.next_frame(&mut self.commands, &self.fold.reducer)
    }

    /// A last line counts though it has no end (WIRE-3).
    fn flush(&mut self) {
        for (from, lines) in [Side::Server, Side::Client].into_iter().zip(&mut self.lines) {
            lines.finish(|line| self.fold.line(from, line));
        }
    }
}

impl Fold {
    fn line(&mut self, from: Side, line: Line<'_>) {
        self.body(match line {
            Line::Whole(bytes) => Body::Frame { from, bytes: bytes.into() },
            Line::Oversized(length) => Body::Gap { from, length },
        });
    }

    fn body(&mut self, body: Body<'_>) {
        self.record(&Record { t: 0, proc: self.conn, conn: self.conn, body });
    }

    fn entry(&mut self, entry: Entry<'_>) {
        match entry {
            Entry::Header(header) => self.reducer = Reducer::for_recording(&header),
            Entry::Record { record, .. } => self.record(&record),
        }
    }

    fn record(&mut self, record: &Record<'_>) {
        self.reply.note(self.outbox.sift(self.reducer.apply(record)));
        // The search spares most frames a second parse.
        if let Some((Side::Server, bytes)) = record.frame()
            && self.watched.iter().any(|name| memmem::find(bytes, last_word(name)).is_some())
            && let Ok(Frame::Notification { method, .. }) = Frame::parse(bytes)
            && self.watched.iter().any(|name| *name == method)
        {
            let frame = String::from_utf8_lossy(bytes).into();
            self.reply.notices.push(Notice::Notified { method: method.into(), frame });
        }
    }

    fn request(&mut self, request: Request) {
        self.reply.give(&request.id);
        self.outbox.push(request);
    }

    /// Applies a frame as it hands it over, so that the next command already sees it (APR-7).
    fn write(&mut self, frame: String) {
        self.line(Side::Client, Line::Whole(frame.as_bytes()));
        // Before any listener is told, since a listener's own command must come after it.
        let notices = &mut self.reply.notices;
        let written = notices.iter().take_while(|one| matches!(one, Notice::Write { .. })).count();
        notices.insert(written, Notice::Write { frame });
    }
}

/// Some writers of JSON escape a slash.
fn last_word(method: &str) -> &[u8] {
    method.rsplit('/').next().unwrap_or(method).as_bytes()
}

impl Reply {
    fn give(&mut self, value: impl Serialize) {
        self.value = Some(serde_json::value::to_raw_value(&value).expect("a row is JSON"));
    }

    fn note(&mut self, events: Vec<Event>) {
        for event in events {
            self.notices.push(match event {
                Event::Changed { .. } => {
                    self.changed = true;
                    continue;
                }
                Event::Asked(row) => Notice::Asked { row },
                Event::TurnEnded(row) => Notice::TurnEnded { row },
                Event::Degraded(row) => Notice::Degraded { row },
                Event::Send { frame, after } => {
                    Notice::Send { frame, after_ms: after.as_millis() as u64 }
                }
                Event::Settled { id, outcome: Ok(result) } => Notice::Resolved { id, result },
                Event::Settled { id, outcome: Err(CallError::Refused(error)) } => {
                    Notice::Rejected { id, error: Some(error) }
                }
                Event::Settled { id, .. } => Notice::Rejected { id, error: None },
                _ => continue,
            });
        }
    }
}
