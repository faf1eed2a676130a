//! The record of a failed session that caused the failure.

use codex_projection::{Recording, Side};
use serde::Serialize;
use serde_json::Value;

use super::circumstances::RESTART;
use super::event::{Event, Kind, Owner, Property, Shape};
use super::symptom::Defect;
use crate::protocol::{Method, Role, Rule, Topic};

/// The line of a recording's first record. Its header is line 1.
const FIRST_LINE: usize = 2;

/// A shorter text may be in a view by chance.
const DISTINCTIVE: usize = 12;

pub const MUST_NOT_SEND: &str = "The client must not send this.";
pub const NEVER_ANSWERED: &str = "The client never answered this.";
pub const SILENCE: &str = "The server says nothing after this.";
pub const UNUSUAL: &str = "This is unknown or unusual, and a client has to cope with it.";
pub const LAST_SENT: &str = "This is the last that the client was sent before it failed.";

#[derive(Clone, Debug, Serialize)]
pub struct Focus {
    /// In the file of the recording.
    pub line: usize,
    /// A few words for what is there.
    pub frame: String,
    pub why: &'static str,
}

/// An event that may have caused a failure.
#[derive(Clone, Debug)]
pub struct Suspect {
    pub focus: Focus,
    pub shape: Shape,
}

/// The events of a failed session, in which to look for the cause.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub all: &'a [Event],
    /// Those since the view was last right. For a one-turn driver that is all of them.
    pub recent: &'a [Event],
    /// The records that the case has inserted or changed, or that no codex is known to send.
    pub unusual: &'a [usize],
}

type Found<'a> = Option<(&'a Event, &'static str)>;

impl Focus {
    /// For a failure that is no client's. `at` is the index of the record at which it failed, if that is known.
    pub fn in_recording(session: &Recording, at: Option<usize>) -> Option<Self> {
        let mut records = session.records.iter();
        let last = || records.rposition(|one| matches!(one.frame(), Some((Side::Server, _))));
        let record = at.or_else(last)?;
        let frame = session.records.get(record).and_then(|one| one.json()).unwrap_or_default();
        let frame = frame["method"].as_str().unwrap_or_default().into();
        Some(Self { line: record + FIRST_LINE, frame, why: "The case fails after this." })
    }

    /// The index of its record.
    pub fn record(&self) -> usize {
        self.line - FIRST_LINE
    }
}

impl Suspect {
    pub fn new(event: &Event, why: &'static str) -> Self {
        let focus = Focus { line: event.record + FIRST_LINE, frame: event.label(), why };
        Self { focus, shape: event.shape.clone() }
    }
}

impl<'a> Search<'a> {
    /// What a member with this defect should have followed. `text` is the one that it is about.
    pub fn for_defect(self, defect: Defect, rule: Option<Rule>, text: Option<&str>) -> Found<'a> {
        if rule == Some(Rule::THR_5)
            && let Some(event) =
                self.last(|one| one.kind() == Kind::Result && one.method().undoes())
        {
            return Some((event, "The turn is gone after this, and the client still shows it."));
        }
        if rule == Some(Rule::THR_4)
            && defect != Defect::MisplacedText
            && let Some(event) =
                self.last(|one| one.kind() == Kind::Result && one.method() == Method::ThreadFork)
        {
            return Some((event, "This makes a thread of its own, with a copy of the history."));
        }
        match (defect, text) {
            (Defect::StillBusy | Defect::Outcome, _) => self.end_of_turn(rule),
            (Defect::IdleTooSoon, _) => self.false_end(rule),
            (Defect::MissingText, Some(text)) => self.missing_text(text, rule),
            (Defect::DoubledText, Some(text)) => self.doubled_text(text),
            (Defect::MisplacedText | Defect::ChildsText, Some(text)) => self.misplaced_text(text),
            (Defect::TooFewCards, _) => self.missing_card(),
            (Defect::TooManyCards, _) => self.surplus_card(),
            (Defect::Children, _) => self.children(),
            (Defect::ChildIdleTooSoon | Defect::ChildStillBusy, _) => self.childs_state(),
            (Defect::Tool | Defect::ToolStillRunning, Some(item)) => self.tool(item, defect),
            (Defect::Ask, _) => {
                let event = self.last(|one| one.kind() == Kind::Card)?;
                Some((event, "The card for this does not say what it is about."))
            }
            (Defect::Error, _) => {
                let ends = |one: &Event| match one.kind() {
                    Kind::Result => one.method().undoes(),
                    kind => matches!(kind, Kind::TurnEnd | Kind::History),
                };
                Some((self.last(ends)?, "The error that is shown is wrong after this."))
            }
            (Defect::Steps, _) => {
                let event = self.last(|one| {
                    one.method() == Method::PlanUpdated || one.kind() == Kind::TurnStart
                })?;
                Some((event, "The steps are wrong after this."))
            }
            (Defect::Tokens(_), _) => {
                let event = self.last(|one| one.kind() == Kind::Tokens)?;
                Some((event, "The token count is wrong after this."))
            }
            _ => None,
        }
    }

    /// What may have misled the client before the event that it should have followed.
    pub fn misleading(self, defect: Defect, rule: Option<Rule>, shown: &str) -> Found<'a> {
        let turn = self.latest_turn();
        let last_in_turn = |fits: &dyn Fn(&Event) -> bool| turn.iter().rfind(|one| fits(one));
        match defect {
            Defect::StillBusy if rule == Some(Rule::CMP_2) => {
                let event = last_in_turn(&|one| one.item()["type"] == "contextCompaction")?;
                Some((event, "This compaction does not outlast its turn."))
            }
            Defect::StillBusy => {
                let end = turn.iter().position(|one| one.kind() == Kind::TurnEnd)?;
                let is_late =
                    |one: &&Event| one.kind() == Kind::Result && one.method().starts_turn();
                Some((turn[end..].iter().find(is_late)?, "This comes after its turn has ended."))
            }
            Defect::Outcome if shown == "failed" => {
                let has_failed = |one: &Event| one.kind() == Kind::Error || one.has_failed_item();
                Some((last_in_turn(&has_failed)?, "This is not the failure of the turn."))
            }
            Defect::Outcome if shown == "interrupted" => {
                let event = last_in_turn(&|one| one.method() == Method::TurnInterrupt)?;
                Some((event, "The stop does not decide how the turn ends."))
            }
            Defect::MissingText => {
                let is_shown = |text: &str| text.len() >= DISTINCTIVE && shown.contains(text);
                let is_source =
                    |one: &Event| one.kind() == Kind::Item && has_string(one.item(), &is_shown);
                Some((last_in_turn(&is_source)?, "The client shows this in place of the answer."))
            }
            _ => None,
        }
    }

    fn latest_turn(self) -> &'a [Event] {
        let starts = |one: &Event| one.kind() == Kind::TurnStart && one.owner == Owner::Chat;
        &self.all[self.all.iter().rposition(starts).unwrap_or_default()..]
    }

    /// The last that the client was sent, and had to act on.
    pub fn last_sent(self) -> Option<&'a Event> {
        self.last(Event::matters)
    }

    /// The same, unless the client has since sent a request that waits for its response.
    pub fn last_word(self) -> Option<&'a Event> {
        self.last(|one| one.matters() || (one.kind() == Kind::Sent && one.method().drives()))
    }

    /// The first recent frame that is out of the ordinary, in what it says or in its bytes.
    pub fn first_unusual(self) -> Option<&'a Event> {
        let is_odd = |property: &Property| matches!(property, Property::Bytes(_));
        let is_unusual = |one: &&Event| {
            self.unusual.contains(&one.record) || one.shape.properties.iter().any(is_odd)
        };
        // It has got past whatever came before its latest request.
        let is_request = |one: &Event| one.kind() == Kind::Sent && one.method().drives();
        let asked = self.recent.iter().rposition(is_request).unwrap_or_default();
        let (earlier, later) = self.recent.split_at(asked);
        later.iter().chain(earlier).find(is_unusual)
    }

    /// The first recent frame of the server that has this very string.
    pub fn first_with_value(self, value: &str) -> Option<&'a Event> {
        let has_it = |one: &&Event| has_string(&one.frame, &|text| text == value);
        self.recent.iter().filter(|one| one.is_servers()).find(has_it)
    }

    /// The oldest request of the server that is still open, among those that `message` names if it names any.
    pub fn unanswered(self, message: &str) -> Option<&'a Event> {
        let is_open = |request: &&Event| {
            matches!(request.kind(), Kind::Card | Kind::Request)
                && self.all.iter().all(|one| one.request != Some(request.record))
        };
        let open = Vec::from_iter(self.all.iter().filter(is_open));
        let named = open.iter().find(|one| message.contains(&one.method_name));
        named.or(open.last()).copied()
    }

    fn last(self, fits: impl Fn(&Event) -> bool) -> Option<&'a Event> {
        self.all.iter().rfind(|one| fits(one))
    }

    fn last_recent(self, fits: impl Fn(&Event) -> bool) -> Option<&'a Event> {
        self.recent.iter().rfind(|one| fits(one))
    }

    fn end_of_turn(self, rule: Option<Rule>) -> Found<'a> {
        let is_strangers =
            |one: &Event| one.owner == Owner::Stranger && one.kind() == Kind::TurnStart;
        if rule == Some(Rule::TURN_9)
            && let Some(event) = self.last_recent(is_strangers)
        {
            return Some((event, "This turn is not the chat's."));
        }
        if rule == Some(Rule::TURN_10) {
            return Some((self.last_word()?, SILENCE));
        }
        let ends = |one: &Event| match one.kind() {
            Kind::TurnEnd | Kind::History => one.owner == Owner::Chat,
            Kind::Refusal => one.method().starts_turn(),
            _ => false,
        };
        // The server may exit after the turn has ended, and so end nothing.
        let end = self.last_recent(ends).or(self.first_break());
        let end = end.or(self.last_recent(|one| one.kind() == Kind::TurnEnd));
        Some((end?, "The turn ends here, and the client does not show that as it is."))
    }

    fn first_break(self) -> Option<&'a Event> {
        self.recent.iter().find(|one| one.kind() == Kind::Break)
    }

    fn false_end(self, rule: Option<Rule>) -> Found<'a> {
        let is_idle = |one: &Event| one.frame["params"]["status"]["type"] == "idle";
        let could_end = |one: &Event| match one.kind() {
            Kind::Message | Kind::Item => one.method() == Method::ItemCompleted,
            Kind::TurnEnd | Kind::Error | Kind::Resolved | Kind::Break => true,
            _ => false,
        };
        let begins = |one: &Event| {
            matches!(one.kind(), Kind::TurnStart | Kind::History) && one.owner == Owner::Chat
        };
        // A look comes right after each frame that could be taken for the end.
        let end =
            self.last_recent(|one| could_end(one) || (is_idle(one) && one.owner == Owner::Chat));
        match end {
            Some(event) if rule != Some(Rule::TURN_9) => {
                Some((event, "The turn does not end here, and the client is idle."))
            }
            _ => Some((self.last_recent(begins)?, "A turn is under way, and the client is idle.")),
        }
    }

    fn missing_text(self, text: &str, rule: Option<Rule>) -> Found<'a> {
        let is_childs_end = |one: &&Event| one.kind() == Kind::TurnEnd && one.owner == Owner::Child;
        if rule.is_some_and(|rule| rule.topic() == Topic::Child)
            && let Some(event) = self.recent.iter().find(is_childs_end)
        {
            return Some((event, "A child's turn ends here, and not its parent's."));
        }
        if let Some(event) = self.last_recent(|one| carries(one, text)) {
            return Some((event, "This has the text that the client does not show."));
        }
        let could_lose_it = |one: &Event| match one.kind() {
            Kind::History | Kind::Refusal | Kind::Break => true,
            _ => one.item()["type"] == "contextCompaction",
        };
        let event = self.last_recent(could_lose_it);
        let event = event.or(self.last_recent(|one| one.kind() == Kind::Message));
        Some((event?, "The text is missing after this."))
    }

    fn doubled_text(self, text: &str) -> Found<'a> {
        let is_whole = |one: &&Event| carries(one, text) && !one.method().streams();
        let restarts =
            |one: &Event| one.shape.properties.contains(&Property::Content(RESTART.into()));
        let event = self.last_recent(|one| one.kind() == Kind::History && carries(one, text));
        let event = event.or(self.last_recent(restarts));
        let event = event.or(self.recent.iter().find(is_whole));
        let event = event.or(self.last(|one| carries(one, text)));
        Some((event?, "The client had this text already, and shows it again."))
    }

    fn misplaced_text(self, text: &str) -> Found<'a> {
        let is_said = |one: &Event| one.kind() != Kind::Item && carries(one, text);
        let first = self.all.iter().find(|one| is_piece_of(one, text) || is_said(one));
        let first = first.or(self.all.iter().find(|one| carries(one, text)))?;
        // What was streamed is taken back when its item starts again, or completes with other words.
        let replaces_it = |one: &&Event| {
            one.record > first.record
                && one.kind() == Kind::Message
                && one.item_key() == first.item_key()
                && !one.method().streams()
        };
        if let Some(event) = self.all.iter().find(replaces_it)
            && !carries(event, text)
        {
            return Some((event, "This replaces what was streamed, and the client keeps that."));
        }
        let event = self.recent.iter().find(|one| is_said(one) && !one.method().streams());
        let event = event.or(self.last_recent(|one| one.kind() == Kind::History));
        let event = event.or(self.last(is_said)).unwrap_or(first);
        Some((event, "The client does not show this text in its place."))
    }

    /// `item` is the id of the tool's item.
    fn tool(self, item: &str, defect: Defect) -> Found<'a> {
        let is_its = |one: &Event| one.item()["id"] == item;
        let has_it =
            |one: &Event| one.kind() == Kind::History && has_string(&one.frame, &|id| id == item);
        if let Some(event) = self.last_recent(has_it) {
            return Some((event, "This has the item, and its row is wrong after it."));
        }
        let own = self.last(is_its);
        let is_open = own.is_none_or(|one| one.method() != Method::ItemCompleted);
        let ends = |one: &Event| matches!(one.kind(), Kind::TurnEnd | Kind::Break | Kind::History);
        match self.last_recent(ends) {
            Some(end) if is_open => {
                let why = match defect {
                    Defect::ToolStillRunning => "The tool does not run on after this.",
                    _ => "The tool's row is wrong after this.",
                };
                Some((end, why))
            }
            _ => Some((own?, "The client does not show this item as it is.")),
        }
    }

    fn missing_card(self) -> Found<'a> {
        if let Some(event) = self.last_recent(|one| one.kind() == Kind::Card) {
            return Some((event, "The client shows no card for this."));
        }
        let resume = self.last_recent(|one| one.method().role() == Role::Resume && one.matters());
        Some((resume.or(self.last_recent(Event::matters))?, "A card is missing after this."))
    }

    fn surplus_card(self) -> Found<'a> {
        let latest = self.last_recent(|one| matches!(one.kind(), Kind::Card | Kind::Resolved));
        if let Some(event) = latest.filter(|one| one.kind() == Kind::Card) {
            return Some((event, "The client shows a card too many after this."));
        }
        let ends = |one: &&Event| {
            matches!(one.kind(), Kind::Resolved | Kind::TurnEnd | Kind::Break | Kind::History)
        };
        let event = latest.or(self.recent.iter().find(ends));
        Some((event?, "A request is over here, and the client keeps its card."))
    }

    fn children(self) -> Found<'a> {
        let event = self.last_recent(|one| one.kind() == Kind::History);
        let event = event.or(self.last(Event::declares_a_child));
        Some((event?, "The client shows the wrong children after this."))
    }

    fn childs_state(self) -> Found<'a> {
        let changes_it = |one: &Event| match one.kind() {
            Kind::TurnStart | Kind::TurnEnd => one.owner == Owner::Child,
            Kind::History | Kind::Break => true,
            _ => one.declares_a_child(),
        };
        Some((self.last(changes_it)?, "The client shows a child's state wrongly after this."))
    }
}

/// Whether the event brings the text to a client. A thread's preview does not.
fn carries(event: &Event, text: &str) -> bool {
    let has_text = |value: &Value| has_string(value, &|string| string.contains(text));
    let result = &event.frame["result"];
    match event.kind() {
        Kind::Echo | Kind::Message | Kind::Item => has_text(&event.frame["params"]),
        Kind::Other if matches!(event.method(), Method::Unlisted | Method::PlanUpdated) => {
            has_text(&event.frame["params"])
        }
        Kind::History if event.method().role() == Role::Resume => {
            has_text(&result["thread"]["turns"]) || has_text(&result["initialTurnsPage"])
        }
        Kind::History => has_text(&result["thread"]["turns"]) || has_text(&result["data"]),
        _ => false,
    }
}

/// Whether the text begins with what the event streams.
fn is_piece_of(event: &Event, text: &str) -> bool {
    let piece = event.frame["params"]["delta"].as_str().unwrap_or_default().trim();
    !piece.is_empty() && text.starts_with(piece)
}

fn has_string(value: &Value, fits: &impl Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => fits(text),
        Value::Array(all) => all.iter().any(|one| has_string(one, fits)),
        Value::Object(all) => all.values().any(|one| has_string(one, fits)),
        _ => false,
    }
}
