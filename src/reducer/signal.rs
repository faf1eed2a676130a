//! The wired frames that are about one thread, read into what they mean.

use serde_json::{Value, value::RawValue};

use super::{
    approval::Ask,
    cursor::Key,
    item::{AGENT_MESSAGE, Item, REASONING},
    message::{Delta, Part},
    session::Tree,
    subject,
};
use crate::{
    Frame, RequestId, RpcError, Step, ThreadId, ThreadRow,
    question::Question,
    wire::{tolerant::Text, view},
};

/// The notifications that change a thread's rows.
#[derive(Clone, Copy)]
pub(super) enum Wired {
    TurnStarted,
    TurnCompleted,
    Error,
    ItemStarted,
    ItemCompleted,
    /// Text for an item of this kind.
    Delta(&'static str),
    SummaryDelta,
    ContentDelta,
    Resolved,
    Plan,
    Diff,
    Tokens,
    Renamed,
    ThreadClosed,
    Archived,
    Unarchived,
}

impl Wired {
    pub fn of_method(method: &str) -> Option<Self> {
        Some(match method {
            "item/agentMessage/delta" => Self::Delta(AGENT_MESSAGE),
            "item/plan/delta" => Self::Delta("plan"),
            "item/commandExecution/outputDelta" => Self::Delta("commandExecution"),
            "item/fileChange/outputDelta" => Self::Delta("fileChange"),
            "item/reasoning/summaryTextDelta" => Self::SummaryDelta,
            "item/reasoning/textDelta" => Self::ContentDelta,
            "item/started" => Self::ItemStarted,
            "item/completed" => Self::ItemCompleted,
            "turn/started" => Self::TurnStarted,
            "turn/completed" => Self::TurnCompleted,
            "error" => Self::Error,
            "serverRequest/resolved" => Self::Resolved,
            "turn/plan/updated" => Self::Plan,
            "turn/diff/updated" => Self::Diff,
            "thread/tokenUsage/updated" => Self::Tokens,
            "thread/name/updated" => Self::Renamed,
            "thread/closed" => Self::ThreadClosed,
            "thread/archived" => Self::Archived,
            "thread/unarchived" => Self::Unarchived,
            _ => return None,
        })
    }
}

pub(super) enum Signal<'a> {
    TurnStarted {
        turn: Text<'a>,
        started_at: Option<i64>,
    },
    TurnCompleted {
        id: Text<'a>,
        turn: view::Turn<'a>,
    },
    /// An `error` that codex will retry. It changes nothing (TURN-3).
    Retry,
    FatalError {
        turn: Text<'a>,
        error: Option<view::TurnError<'a>>,
    },
    Item {
        turn: Text<'a>,
        item: Box<Item>,
        completed: bool,
    },
    Delta {
        turn: Text<'a>,
        kind: &'static str,
        item: Text<'a>,
        text: Text<'a>,
        part: Option<Part>,
    },
    Asked {
        question: Question,
        id: RequestId,
        turn: Option<Text<'a>>,
        item: Option<Text<'a>>,
        subject: Vec<String>,
        params: Box<Value>,
    },
    Answered {
        id: RequestId,
        reply: Result<&'a RawValue, RpcError>,
    },
    Resolved(RequestId),
    Plan {
        turn: Text<'a>,
        steps: Vec<Step>,
    },
    Diff {
        turn: Text<'a>,
        diff: Text<'a>,
    },
    /// None if the update has no total.
    Tokens(Option<i64>),
    Renamed(Option<Text<'a>>),
    ThreadClosed,
    Archived,
    Unarchived,
}

impl<'a> Signal<'a> {
    /// A notification's thread and meaning. None if it lacks what gives it one (UNK-4).
    pub fn notification(wired: Wired, notice: view::Notice<'a>) -> Option<(Text<'a>, Self)> {
        let (turn, item, text) = (notice.turn_id, notice.item_id, notice.delta);
        let signal = match wired {
            Wired::TurnStarted => {
                let turn = notice.turn?;
                Self::TurnStarted { turn: turn.id?, started_at: turn.started_at }
            }
            Wired::TurnCompleted => {
                let mut turn = notice.turn?;
                Self::TurnCompleted { id: turn.id.take()?, turn }
            }
            // Only a plain `false` is taken as fatal: `turn/completed` has the last word anyway.
            Wired::Error if notice.will_retry != Some(false) => Self::Retry,
            Wired::Error => Self::FatalError { turn: turn?, error: notice.error },
            Wired::ItemStarted | Wired::ItemCompleted => {
                let mut item = Box::new(Item::read(notice.item?)?);
                item.started_at_ms = notice.started_at_ms.or(notice.completed_at_ms);
                Self::Item { turn: turn?, item, completed: matches!(wired, Wired::ItemCompleted) }
            }
            Wired::Delta(kind) => {
                Self::Delta { turn: turn?, kind, item: item?, text: text?, part: None }
            }
            Wired::SummaryDelta | Wired::ContentDelta => {
                let part = Some(match wired {
                    Wired::SummaryDelta => Part::Summary(notice.summary_index.unwrap_or(0)),
                    _ => Part::Content(notice.content_index.unwrap_or(0)),
                });
                Self::Delta { turn: turn?, kind: REASONING, item: item?, text: text?, part }
            }
            Wired::Resolved => Self::Resolved(notice.request?),
            Wired::Plan => {
                let steps = notice.plan?.into_iter().filter_map(read_step).collect();
                Self::Plan { turn: turn?, steps }
            }
            Wired::Diff => Self::Diff { turn: turn?, diff: notice.diff? },
            Wired::Tokens => Self::Tokens(notice.usage.and_then(|usage| usage.total?.count)),
            Wired::Renamed => Self::Renamed(notice.name),
            Wired::ThreadClosed => Self::ThreadClosed,
            Wired::Archived => Self::Archived,
            Wired::Unarchived => Self::Unarchived,
        };
        Some((notice.thread?, signal))
    }

    /// A request's thread and meaning.
    pub fn request(
        question: Question,
        id: RequestId,
        params: &'a RawValue,
    ) -> Option<(Text<'a>, Self)> {
        let asked = view::Question::of(params);
        let params = serde_json::from_str(params.get()).ok()?;
        let subject = subject::of_request(question, &asked);
        let item = asked.item.or(asked.call);
        let signal = Self::Asked { question, id, turn: asked.turn, item, subject, params };
        Some((asked.thread.or(asked.conversation)?, signal))
    }

    /// Reads a frame again that was held.
    pub fn reread(bytes: &'a [u8]) -> Option<Self> {
        Some(match Frame::parse(bytes).ok()? {
            Frame::Notification { method, params } => {
                Self::notification(Wired::of_method(&method)?, view::Notice::of(params))?.1
            }
            Frame::Request { id, method, params } => {
                Self::request(Question::of_method(&method)?, id, params)?.1
            }
            Frame::Response { id, outcome } => Self::Answered { id, reply: outcome },
        })
    }

    /// The threads that it declares as children.
    pub fn into_children(self) -> Vec<ThreadId> {
        match self {
            Self::Item { item, .. } => item.children,
            _ => Vec::new(),
        }
    }

    /// Changes the rows of `thread`, and of no other (KID-2, KID-3).
    pub fn apply(self, tree: &mut Tree, thread: Key<ThreadRow>) {
        match self {
            Self::TurnStarted { turn, started_at } => tree.turn_started(thread, &turn, started_at),
            Self::TurnCompleted { id, turn } => tree.turn_completed(thread, &id, &turn),
            Self::Retry => {}
            Self::FatalError { turn, error } => tree.fatal_error(thread, &turn, error.as_ref()),
            Self::Item { turn, item, completed } => {
                let turn = tree.confirm_turn(thread, &turn);
                tree.live_item(turn, *item, completed);
            }
            Self::Delta { turn, kind, item, text, part } => {
                let turn = tree.confirm_turn(thread, &turn);
                tree.delta(turn, &Delta { kind, item: &item, text: &text, part });
            }
            Self::Asked { question, id, turn, item, subject, params } => {
                let (turn, item) = (turn.as_deref(), item.as_deref());
                let ask = Ask { question, id: &id, turn, item, subject: &subject, params: &params };
                tree.asked(thread, &ask);
            }
            Self::Answered { id, reply } => tree.answered(thread, &id, &reply),
            Self::Resolved(id) => tree.resolved(thread, &id),
            Self::Plan { turn, steps } => {
                let turn = tree.confirm_turn(thread, &turn);
                tree.turns.update(turn, |row| row.plan = steps);
            }
            Self::Diff { turn, diff } => {
                let turn = tree.confirm_turn(thread, &turn);
                tree.turns.update(turn, |row| row.diff = Some(diff.into()));
            }
            Self::Tokens(total) => {
                tree.threads.update(thread, |row| row.tokens = total.or(row.tokens))
            }
            Self::Renamed(name) => tree.rename_thread(thread, name.as_deref()),
            Self::ThreadClosed => tree.close_thread(thread),
            Self::Archived => tree.archive_thread(thread),
            Self::Unarchived => tree.threads.update(thread, |row| row.archived = false),
        }
    }
}

fn read_step(step: view::Step<'_>) -> Option<Step> {
    Some(Step { text: step.text?.into(), status: step.status.unwrap_or_default().into() })
}
