//! What went wrong before the violation: codex refused a request, the client had an error, or it
//! closed its connection. The violation is then only an effect.

use codex_projection::Body;

use super::error_text::{SentValues, is_error};
use super::event::{Event, Kind};
use super::evidence::{Fault, Observed, ReportedError};
use super::focus::{Search, Suspect};
use super::symptom::{Defect, gist};
use crate::case::{Contract, TurnStatus};
use crate::oracle::{Cause, Violation};
use crate::platform::terminal::{one_line, shorten};
use crate::protocol::{Method, Role};

const HEADING_CHARS: usize = 200;

/// A client that logs may print many lines that look like errors.
const MOST_ERRORS: usize = 50;

/// An error that the client printed or showed.
pub struct OwnError<'a> {
    /// `printed` or `shows`.
    pub verb: &'static str,
    pub text: &'a str,
}

/// A case that has failed.
struct Failure<'a> {
    observed: Observed<'a>,
    violation: &'a Violation,
    /// The violation, as a fault.
    effect: &'a Fault,
    search: Search<'a>,
    values: SentValues<'a>,
}

/// The likeliest first.
pub fn candidates(
    observed: Observed<'_>,
    violation: &Violation,
    effect: &Fault,
    search: Search<'_>,
) -> Vec<Fault> {
    // A frame that must not be sent, or an answer that is owed, is a cause in itself.
    if matches!(violation.cause, Cause::Request | Cause::Answer) {
        return Vec::new();
    }
    let values = SentValues::of(search.all);
    let failure = Failure { observed, violation, effect, search, values };
    let mut faults = Vec::from_iter(failure.refusal());
    faults.extend(failure.raised_error());
    faults.extend(failure.reported_error());
    if failure.is_omission() {
        faults.extend(failure.logged_errors());
        faults.extend(failure.closed_connection());
    }
    faults
}

/// Those on the screen, and then those in its output.
pub fn own_errors(observed: Observed<'_>) -> Vec<OwnError<'_>> {
    let rows = observed.view.iter().flat_map(|view| view.messages.iter().flatten());
    let mut errors = Vec::new();
    for row in rows.filter(|row| row.role.as_deref() != Some("user")) {
        let text = row.text.as_deref().unwrap_or_default();
        if row.role.as_deref() == Some("error") || is_error(text) {
            errors.push(OwnError { verb: "shows", text });
        }
    }
    let reply = observed.view.and_then(|view| view.reply.as_deref());
    errors.extend(reply.filter(|text| is_error(text)).map(|text| OwnError { verb: "shows", text }));

    let is_codexs = |line: &str| {
        observed.recording.records.iter().any(|record| match &record.body {
            Body::Stderr(own) => !own.is_empty() && line.contains(&*String::from_utf8_lossy(own)),
            _ => false,
        })
    };
    let lines = observed.printed.stdout.lines().chain(observed.printed.stderr.lines());
    let printed = lines.rev().filter(|line| is_error(line)).take(MOST_ERRORS);
    let printed = Vec::from_iter(printed.filter(|line| !is_codexs(line)));
    errors.extend(printed.into_iter().rev().map(|text| OwnError { verb: "printed", text }));
    errors
}

/// For the refusal of a request that a client may be able to do without, what the same one has in any case.
pub fn optional_refusal(refusal: &Event) -> Option<String> {
    let method = refusal.method();
    if method.drives() || method.role() == Role::Read {
        return None;
    }
    Some(format!("refused {}", refusal.method_name))
}

impl Failure<'_> {
    /// Whether the client has left something undone. No earlier error explains a doubled message.
    fn is_omission(&self) -> bool {
        self.has_stopped() || self.defect().is_some_and(Defect::is_omission)
    }

    /// Whether it has stopped short, and did not merely show something wrong.
    fn has_stopped(&self) -> bool {
        self.violation.cause != Cause::Outcome || self.defect().is_none()
    }

    fn defect(&self) -> Option<Defect> {
        self.observed.members.iter().find_map(Defect::of)
    }

    /// The latest refusal that the client has not got past.
    fn refusal(&self) -> Option<Fault> {
        if !self.is_omission() {
            return None;
        }
        let events = if self.has_stopped() { self.search.all } else { self.search.recent };
        let mut refusals = events.iter().filter(|one| one.kind() == Kind::Refusal);
        let refusal = refusals.rfind(|one| self.is_stuck_on(one))?;
        let message = refusal.frame["error"]["message"].as_str().unwrap_or_default();
        let method = &refusal.method_name;
        Some(Fault {
            heading: heading(&format!("codex refused {method}"), message),
            symptom: format!("refused {method} {}", gist(message)),
            is_telling: true,
            suspects: vec![Suspect::new(refusal, "Codex refuses the client's request here.")],
            template: optional_refusal(refusal),
            is_earlier: true,
            ..Fault::default()
        })
    }

    fn is_stuck_on(&self, refusal: &Event) -> bool {
        let method = refusal.method();
        let mut later = self.search.all.iter().filter(|one| one.record > refusal.record);
        let is_accepted = |one: &Event| matches!(one.kind(), Kind::Result | Kind::History);
        match method.role() {
            // It may have asked again, or in another way.
            Role::Start | Role::Resume | Role::Read => {
                !later.any(|one| is_accepted(one) && one.method().role() == method.role())
            }
            Role::Input if !self.had_input(refusal) => false,
            _ if method.starts_turn() => !later.any(|one| one.kind() == Kind::TurnStart),
            // A steer or a stop may lose a race, and a client may ask whether a method exists.
            _ => {
                let has_gone_on = later.any(|one| match one.kind() {
                    Kind::Sent => one.method().drives(),
                    kind => kind == Kind::TurnEnd,
                });
                self.has_stopped() && !has_gone_on
            }
        }
    }

    /// With no input, a request only asks whether codex has the method.
    fn had_input(&self, refusal: &Event) -> bool {
        let request = self.search.all.iter().find(|one| Some(one.record) == refusal.request);
        let input = request.and_then(|request| request.frame["params"]["input"].as_array());
        input.is_some_and(|parts| !parts.is_empty())
    }

    /// The error that a one-turn driver gives as its result, or that an app's gives for an action.
    fn raised_error(&self) -> Option<Fault> {
        let raised = self.observed.view.filter(|view| view.outcome == Some(TurnStatus::Error));
        let error = raised.and_then(|view| view.joined_text.as_deref());
        let is_declined = self.violation.cause == Cause::Error
            && !self.violation.is_driver_lost
            && self.observed.model.contract == Contract::App;
        if is_declined {
            let message = &self.violation.message;
            let why = message.split_once(": ").map_or(&**message, |(_, why)| why);
            return Some(self.error("the driver reported an error", why));
        }
        Some(self.error("the client raised an error", error.filter(|text| !text.is_empty())?))
    }

    fn reported_error(&self) -> Option<Fault> {
        // An app may turn a prompt down after a failure, as long as it takes one later.
        let is_cause = |one: &&ReportedError| match one.is_for_reconnect {
            true => self.is_omission() || one.records >= self.observed.checked(),
            false => self.violation.cause == Cause::Start && one.records >= self.observed.checked(),
        };
        let error = self.observed.reported.iter().find(is_cause)?;
        if error.is_for_reconnect {
            return Some(self.error("the driver reported an error on `reconnect`", &error.message));
        }
        let fault = self.error("the driver reported an error", &error.message);
        Some(Fault { is_telling: false, ..fault })
    }

    fn logged_errors(&self) -> Vec<Fault> {
        let mut errors = own_errors(self.observed);
        let has_died = self.violation.is_driver_lost;
        if has_died {
            errors.reverse();
        } else {
            // To pass on what codex has said is no error of the client's.
            errors.retain(|error| !self.values.repeats_codex(error.text));
        }
        let fault = |error: &OwnError<'_>| {
            let words = match self.violation.cause {
                Cause::Error if has_died => "the driver died of an error".into(),
                _ => format!("the client {} an error", error.verb),
            };
            let template = Some(self.values.template(error.text));
            Fault { template, ..self.error(&words, error.text) }
        };
        errors.iter().map(fault).collect()
    }

    fn error(&self, words: &str, error: &str) -> Fault {
        let mut suspects = self.effect.suspects.clone();
        let quoted = self.values.chief_value(error);
        if let Some(event) = quoted.and_then(|value| self.search.first_with_value(value)) {
            suspects.insert(0, Suspect::new(event, "The client's error is about this."));
        }
        let template = self.values.template(error);
        Fault {
            heading: heading(words, error),
            // Codex's words say nothing of why the client gave up on them.
            is_telling: !template.is_empty() && !self.values.repeats_codex(error),
            symptom: format!("error {template}"),
            suspects,
            is_earlier: self.violation.cause != Cause::Error,
            is_raised: self.violation.cause == Cause::Error,
            ..Fault::default()
        }
    }

    /// The client has ended its connection with work to do, and has made no other.
    fn closed_connection(&self) -> Option<Fault> {
        let model = self.observed.model;
        let has_work = self.violation.cause == Cause::Start
            || (model.contract == Contract::App
                && model.chat_threads().iter().any(|thread| model.is_running(thread)));
        // Whatever ends a driver ends its connections.
        if !has_work || model.is_away || self.violation.is_driver_lost {
            return None;
        }
        let all = self.search.all;
        let last_sent = all.iter().rposition(|one| one.kind() == Kind::Sent)?;
        let close =
            all[last_sent..].iter().find(|one| matches!(one.kind(), Kind::Eof | Kind::Break))?;
        // Only on a socket does a client close with no `Eof`, and there the server stays.
        let mut later = self.observed.recording.records[close.record..].iter();
        if close.kind() == Kind::Break && later.any(|one| matches!(one.body, Body::Exit { .. })) {
            return None;
        }
        let is_request = |one: &&Event| one.kind() == Kind::Sent && one.frame["method"].is_string();
        let last = all.iter().filter(is_request).rfind(|one| one.frame.get("id").is_some());
        let after = last.map_or(Method::Initialize.name(), |request| &request.method_name);
        Some(Fault {
            heading: format!("the client closed its connection to codex, after its {after}"),
            symptom: format!("closed {after}"),
            is_telling: true,
            suspects: vec![Suspect::new(close, "The client closes its connection here.")],
            is_earlier: true,
            ..Fault::default()
        })
    }
}

fn heading(words: &str, message: &str) -> String {
    format!("{words}: {}", one_line(&shorten(message.trim(), HEADING_CHARS)))
}
