//! What a case that has run says about causes. A pass says something too: what the client copes with.

use std::collections::BTreeSet;

use codex_projection::{Event as ReducerEvent, Recording, Reducer};
use serde_json::Value;

use super::circumstances;
use super::error_text::SentValues;
use super::event::{Event, Kind, Property, Shape, events};
use super::first_fault::{self, own_errors};
use super::focus::{LAST_SENT, MUST_NOT_SEND, NEVER_ANSWERED, SILENCE, Search, Suspect, UNUSUAL};
use super::symptom::{Defect, gist, text_of};
use crate::case::Scenario;
use crate::driver::Printed;
use crate::oracle::{Cause, MemberComparison, SessionModel, View, Violation};
use crate::protocol::{Delivery, Method, Names, Rule, Topic};
use crate::runner::Outcome;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The events after which the view was right.
    pub(super) survived: BTreeSet<Shape>,
    /// Those of a failure since then.
    pub(super) recent: BTreeSet<Shape>,
    /// For a pass, the templates of the errors and refusals that it had all the same.
    pub(super) harmless_errors: BTreeSet<String>,
    /// What went wrong before the violation, the likeliest first.
    pub(super) earlier: Vec<Fault>,
    /// The violation, and then what is wrong with each further member of the view.
    pub(super) faults: Vec<Fault>,
    /// How many events that matter the session has.
    pub(super) length: usize,
}

/// One thing that has gone wrong in a case.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    pub heading: String,
    /// What it has in common with the same fault in any other case.
    pub symptom: String,
    /// The member of the view that is wrong. Empty if it is no such fault.
    pub member: &'static str,
    /// Whether the symptom names the cause, so that it does not matter what set it off.
    pub is_telling: bool,
    /// Whether the symptom says just how a text is wrong, so that few bugs have it.
    pub is_specific: bool,
    /// What may have set it off, the likeliest first.
    pub suspects: Vec<Suspect>,
    /// For an error or a refusal that a client may have when nothing is wrong.
    pub template: Option<String>,
    /// Whether it came before the violation, which is only its effect.
    pub is_earlier: bool,
    /// Whether the violation is an error that the client raised, and this has its words.
    pub is_raised: bool,
}

/// The `error` of a driver's `done`.
pub struct ReportedError {
    pub is_for_reconnect: bool,
    pub message: String,
    /// How many records the session had then.
    pub records: usize,
}

/// What there was to see in a case.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub scenario: &'a Scenario,
    pub recording: &'a Recording,
    /// How many records the driver lived to see.
    pub witnessed: usize,
    /// How many records there were at each look that found the view right.
    pub looks: &'a [usize],
    pub model: &'a SessionModel,
    pub view: Option<&'a View>,
    pub members: &'a [MemberComparison],
    pub printed: &'a Printed,
    pub reported: &'a [ReportedError],
}

impl Evidence {
    pub fn of_pass(observed: Observed<'_>) -> Self {
        let events = observed.events();
        let errors = own_errors(observed);
        let mut harmless_errors = BTreeSet::new();
        if !errors.is_empty() {
            let values = SentValues::of(&events);
            harmless_errors.extend(errors.iter().map(|error| values.template(error.text)));
        }
        let refusals = events.iter().filter(|one| one.kind() == Kind::Refusal);
        harmless_errors.extend(refusals.filter_map(first_fault::optional_refusal));
        let survived = events.into_iter().map(|event| event.shape).collect();
        Self { survived, harmless_errors, ..Self::default() }
    }

    /// Drops all that has words of the driver or of the session.
    pub fn keep_only_length(&mut self) {
        *self = Self { length: self.length, ..Self::default() };
    }

    /// `topic` is that of the rule which the case has broken.
    pub fn of_failure(observed: Observed<'_>, violation: &Violation, topic: Option<Topic>) -> Self {
        let all = observed.events();
        let (checked, recent) =
            all.split_at(all.partition_point(|one| one.record < observed.checked()));
        let unusual = observed.unusual(&all);
        let search = Search { all: &all, recent, unusual: &unusual };

        let mut faults = Vec::new();
        if violation.cause == Cause::Outcome {
            faults.extend(observed.members.iter().filter_map(|one| in_view(one, search)));
        }
        if faults.is_empty() {
            faults.push(out_of_view(violation, search));
        }
        let lacks_history = violation.rule == Some(Rule::MSG_4)
            && all.iter().all(|one| one.kind() != Kind::History);
        if violation.cause == Cause::Outcome && (lacks_history || !all.iter().any(Event::matters)) {
            faults[0].symptom = "it never heard of the thread".into();
            faults[0].is_telling = true;
        }
        let is_about_coping =
            matches!(topic, Some(Topic::Unknown | Topic::Wire)) || violation.cause == Cause::Error;
        for fault in faults.iter_mut().filter(|fault| !fault.is_telling) {
            // A card that is wrong has its own request to go by.
            fault.add_unusual(search, is_about_coping && fault.member != "cards");
        }
        Self {
            survived: checked.iter().map(|event| event.shape.clone()).collect(),
            recent: recent.iter().map(|event| event.shape.clone()).collect(),
            harmless_errors: BTreeSet::new(),
            earlier: first_fault::candidates(observed, violation, &faults[0], search),
            faults,
            length: all.iter().filter(|one| one.matters() && !one.method().streams()).count(),
        }
    }
}

impl Fault {
    /// For a failure with no evidence but its words, as a reducer's.
    pub(super) fn of_outcome(outcome: &Outcome) -> Self {
        let symptom = format!("{} {}", outcome.rule_id(), gist(&outcome.detail));
        Self { heading: outcome.heading().into(), symptom, is_telling: true, ..Self::default() }
    }

    /// Words that are the same whenever this fault comes up.
    pub(super) fn identity(&self) -> String {
        match self.suspects.first() {
            Some(suspect) if !self.is_telling => {
                format!("{} {}", self.symptom, suspect.focus.frame)
            }
            _ => self.symptom.clone(),
        }
    }

    fn add_unusual(&mut self, search: Search<'_>, is_likeliest: bool) {
        let Some(event) = search.first_unusual() else { return };
        let place = if is_likeliest { 0 } else { self.suspects.len() };
        self.suspects.insert(place, Suspect::new(event, UNUSUAL));
    }
}

impl Outcome {
    /// Makes it the one that a report tells of.
    pub(super) fn take_fault(&mut self, fault: &Fault) {
        self.heading.clone_from(&fault.heading);
        self.has_earlier_cause = fault.is_earlier;
        let Some(Suspect { focus, .. }) = fault.suspects.first() else { return };
        // Many bugs leave a view wrong in the same way.
        if !fault.member.is_empty() {
            self.heading = format!("after {}, {}", focus.frame, fault.heading);
        }
        self.focus = Some(focus.clone());
    }
}

impl Observed<'_> {
    /// How many records there were when the view was last right.
    pub(super) fn checked(self) -> usize {
        self.looks.last().copied().unwrap_or_default()
    }

    fn events(self) -> Vec<Event> {
        let delivery = self.scenario.delivery().map(|delivery| match delivery {
            Delivery::AtOnce => "comes in one write with others",
            Delivery::SplitCharacters | Delivery::Chunks(_) => "comes in pieces",
        });
        let mut events = events(&self.recording.records[..self.witnessed], self.model, delivery);
        circumstances::add(&mut events, self.looks);
        events
    }

    /// The names that the scenario has for the session's threads.
    pub fn names(self) -> Names {
        let thread_of = |chat: &str| Some((chat.into(), self.model.thread_of(chat)?.into()));
        let threads = self.model.chats().into_iter().filter_map(thread_of).collect();
        Names::of_session(&threads, &self.recording.records)
    }

    fn unusual(self, events: &[Event]) -> Vec<usize> {
        let records = &self.recording.records;
        let mut unusual = self.scenario.changed_records(records, &self.names());
        let event_at = |at: usize| events.iter().find(|one| one.record == at);
        unusual.retain(|at| event_at(*at).is_some_and(Event::is_servers));
        if !unusual.is_empty() {
            return unusual;
        }
        // A release has many notifications that the reducer does not know, and that no client needs.
        let is_needed = |event: &Event| event.matters() || event.method_name.is_empty();
        let mut reducer = Reducer::new();
        for (at, record) in records.iter().enumerate() {
            let is_degraded = |one: &ReducerEvent| matches!(one, ReducerEvent::Degraded(_));
            if reducer.apply(record).iter().any(is_degraded) && event_at(at).is_some_and(is_needed)
            {
                unusual.push(at);
            }
        }
        unusual
    }
}

/// None if the member is right.
fn in_view(member: &MemberComparison, search: Search<'_>) -> Option<Fault> {
    let violation = member.violation.as_ref()?;
    let defect = Defect::of(member)?;
    let found = search.for_defect(defect, violation.rule, text_of(violation).as_deref());
    let found = found.or_else(|| Some((search.last_sent()?, LAST_SENT)));
    let shown = if member.member == "messages" { String::new() } else { member.actual.concat() };
    let found = search.misleading(defect, violation.rule, &shown).into_iter().chain(found);
    let manner = match defect {
        Defect::Outcome => shown.clone(),
        Defect::MisplacedText | Defect::ChildsText | Defect::Other => {
            gist(violation.message.split(';').next().unwrap_or_default())
        }
        Defect::Tool | Defect::Ask | Defect::Error | Defect::Steps => {
            gist(violation.message.split([';', ',']).next().unwrap_or_default())
        }
        _ => String::new(),
    };
    // A child's turn and its parent's are followed by the same code, as a rule.
    let defect = if defect == Defect::ChildStillBusy { Defect::StillBusy } else { defect };
    Some(Fault {
        heading: first_line(violation),
        symptom: format!("{defect:?} {manner}"),
        member: member.member,
        is_telling: names_its_cause(violation),
        is_specific: defect == Defect::MisplacedText,
        suspects: Vec::from_iter(found.map(|(event, why)| Suspect::new(event, why))),
        ..Fault::default()
    })
}

/// Whether a wrong text says what the client has done to it, whichever frame brought it.
fn names_its_cause(violation: &Violation) -> bool {
    matches!(
        violation.rule,
        Some(
            Rule::MSG_10 | Rule::KID_2 | Rule::TOOL_3 | Rule::TURN_12 | Rule::TURN_13 | Rule::THR_5
        )
    ) || violation.symptoms.iter().any(|symptom| symptom == Violation::RUN_TOGETHER)
}

/// For a violation on the wire, or of a client that has stopped.
fn out_of_view(violation: &Violation, search: Search<'_>) -> Fault {
    let at = violation.record().and_then(|at| search.all.iter().find(|one| one.record == at));
    let unanswered = match at {
        Some(event) if event.is_servers() => Some(event),
        None if matches!(violation.cause, Cause::Answer | Cause::Silence) => {
            search.unanswered(&violation.message)
        }
        _ => None,
    };
    if let Some(request) = unanswered {
        return Fault {
            heading: format!("the client never answered {}", request.label()),
            symptom: format!("unanswered {:?}", request.kind()),
            is_telling: request.kind() == Kind::Request,
            suspects: vec![Suspect::new(request, NEVER_ANSWERED)],
            ..Fault::default()
        };
    }
    let fault = Fault { heading: first_line(violation), ..Fault::default() };
    if let Some(sent) = at {
        let suspects = vec![Suspect::new(sent, MUST_NOT_SEND)];
        return Fault {
            symptom: of_sent(violation, sent, search),
            is_telling: true,
            suspects,
            ..fault
        };
    }
    let mut last = search.last_sent().map(|event| Suspect::new(event, LAST_SENT));
    if violation.rule == Some(Rule::TURN_10) {
        last = search.last_word().map(|event| Suspect::new(event, SILENCE));
    } else if violation.rule == Some(Rule::TURN_11)
        && let Some(event) = search.all.iter().rfind(|one| one.kind() == Kind::Break)
    {
        last = Some(Suspect::new(event, "The client does not recover from this."));
    } else if violation.rule == Some(Rule::WIRE_9) {
        let greets = |one: &&Event| one.kind() == Kind::Sent && one.method() == Method::Initialize;
        let greeting = search.all.iter().rfind(greets);
        last = greeting.map(|event| Suspect::new(event, "The client has started one more server."));
    }
    Fault {
        symptom: format!("{} {}", violation.cause, gist(&violation.message)),
        is_telling: matches!(violation.cause, Cause::Driver | Cause::Request),
        suspects: Vec::from_iter(last),
        ..fault
    }
}

/// The symptom of a frame that the client must not send.
fn of_sent(violation: &Violation, sent: &Event, search: Search<'_>) -> String {
    let word = violation.symptoms.first().map_or("", String::as_str);
    let pointer = violation.frame.as_ref().map_or("", |frame| &frame.pointer);
    if violation.cause == Cause::Answer {
        // One wrong shape is wrong in another way for each method that it answers.
        let manner = if word == "shape" { String::new() } else { gist(&violation.message) };
        let members = sent.frame["result"].as_object().into_iter().flat_map(|all| all.keys());
        let is_for_nothing = sent.request.is_none();
        return format!("answer {word} {manner} {:?} {is_for_nothing}", Vec::from_iter(members));
    }
    let target = match sent.frame.pointer(pointer).filter(|_| pointer.ends_with("urnId")) {
        Some(turn) => how_turn_is_known(turn, search),
        None if violation.rule == Some(Rule::TURN_10) => what_it_waited_after(sent, search),
        None => String::new(),
    };
    let is_resent = sent.shape.properties.contains(&Property::After(Event::BREAK.into()));
    let rule = violation.rule.map_or("", |rule| rule.id);
    format!("request {rule} {} {target} {}", gist(&violation.message), is_resent && word == "input")
}

/// The kind of event at which the client's patience began to run out.
fn what_it_waited_after(stop: &Event, search: Search<'_>) -> String {
    let before = search.all.iter().rfind(|one| one.record < stop.record && one.matters());
    format!("{:?}", before.map(Event::kind))
}

/// Whose turn the client has aimed at, if it ever started.
fn how_turn_is_known(turn: &Value, search: Search<'_>) -> String {
    let starts_it =
        |one: &&Event| one.kind() == Kind::TurnStart && one.frame["params"]["turn"]["id"] == *turn;
    format!("{:?}", search.all.iter().find(starts_it).map(|start| start.owner))
}

fn first_line(violation: &Violation) -> String {
    let line = violation.message.lines().next().unwrap_or_default();
    // A heading has no sentence before it.
    match line.split_once(' ') {
        Some(("it", rest)) => format!("the client {rest}"),
        Some(("its", rest)) => format!("the client's {rest}"),
        _ => line.into(),
    }
}
