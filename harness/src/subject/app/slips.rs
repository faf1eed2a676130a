//! What an app sent that goes against what its user did. `conduct` judges the rest.

use super::model::{SentRequest, SessionModel};
use super::strand::{Speaker, Turn};
use crate::case::Action;
use crate::platform::terminal::shorten;
use crate::protocol::{Method, Role};
use crate::subject::conduct::Mistake;

/// More refused resumes of one thread than this are a loop.
const MOST_RESUMES: usize = 10;

/// The rule, the place in the frame, and what is wrong.
type Slip = (&'static str, &'static str, String);

impl SessionModel {
    /// With `is_final`, the app has had its time to put things right.
    pub fn slip(&self, is_final: bool) -> Option<Mistake> {
        let own = self.sent.iter().find_map(|(at, sent)| {
            let (rule, pointer, what) = self
                .resent(sent)
                .or_else(|| self.misaimed(sent, is_final))
                .or_else(|| self.looping(sent))?;
            Some(Mistake::new(*at, rule, &what, pointer))
        });
        self.requests.mistake.clone().or(own).or_else(|| self.mangled().filter(|_| is_final))
    }

    /// The user's latest words are in no input, though the app has sent one since.
    fn mangled(&self) -> Option<Mistake> {
        let (at, Action::Send { text, .. } | Action::Steer { text, .. }) = self.actions.last()?
        else {
            return None;
        };
        let since = || {
            self.sent.iter().filter(|(_, sent)| sent.at > *at && sent.verb.role() == Role::Input)
        };
        let (record, _) =
            since().next().filter(|_| since().all(|(_, sent)| !sent.text.contains(text.trim())))?;
        Some(Mistake::new(
            *record,
            "MSG-7",
            &format!("the input lacks what the user typed, {:?}", shorten(text, 80)),
            "/params/input",
        ))
    }

    /// Input that codex took and then lost with its turn may be sent again.
    fn resent(&self, sent: &SentRequest) -> Option<Slip> {
        let is_twin =
            |other: &&SentRequest| (&other.thread, &other.text) == (&sent.thread, &sent.text);
        let strand = self.threads.get(&sent.thread).filter(|_| sent.verb.role() == Role::Input)?;
        let typed = self.actions.iter().filter(|(at, action)| {
            *at < sent.at && matches!(action, Action::Send { text, .. } | Action::Steer { text, .. } if sent.text.contains(text.trim()))
        });
        let is_lost = |other: &SentRequest| {
            let mut ends = strand.turns.iter().filter_map(|round| Some(round.end.as_ref()?.0));
            let mut echoes = strand
                .words()
                .filter(|words| words.speaker == Speaker::User && words.at > other.at);
            ends.any(|end| (other.at..sent.at).contains(&end))
                && !echoes.any(|words| words.at < sent.at && words.text == other.text)
        };
        let taken = self
            .inputs()
            .filter(is_twin)
            .filter(|other| other.at < sent.at && other.fate == Some(true) && !is_lost(other));
        let typed = typed.count();
        (typed > 0 && taken.count() >= typed).then(|| {
            (
                "REQ-4",
                "/params/input",
                "the app sent this input again, though codex had accepted it".into(),
            )
        })
    }

    fn misaimed(&self, sent: &SentRequest, is_final: bool) -> Option<Slip> {
        let (at, action) = self.actions.iter().rfind(|(at, _)| *at < sent.at)?;
        let (chat, verb) = (action.chat()?, sent.verb);
        let thread = self.thread_of(chat)?;
        let strand = self.threads.get(thread)?;
        let is_for_it = match action {
            Action::Send { text, .. } | Action::Steer { text, .. } => {
                verb.role() == Role::Input && sent.text == *text && !sent.wants_data
            }
            Action::Interrupt { .. } => verb == Method::TurnInterrupt,
            _ => verb == Method::Compact,
        };
        let is_aside = self.threads.get(&sent.thread).is_some_and(|other| other.is_ephemeral)
            || self.family(thread)[1..].contains(&sent.thread);
        if !is_for_it || self.is_orphaned(chat) || (sent.thread != thread && is_aside) {
            return None;
        } else if sent.thread != thread {
            let is_first = self
                .actions
                .iter()
                .find(|(_, action)| action.chat() == Some(chat))
                .is_some_and(|(first, _)| first == at);
            return (!is_first).then(|| {
                (
                    "REQ-5",
                    "/params/threadId",
                    format!("the chat's thread is {thread}, and the app sent {verb} to another"),
                )
            });
        }
        let is_open = |round: &&Turn| {
            round.began < sent.at && round.end.as_ref().is_none_or(|(end, _)| end > at)
        };
        let running: Vec<_> = strand.turns.iter().filter(is_open).map(|round| &*round.id).collect();
        if let Some(aim) = sent
            .aim
            .as_deref()
            .filter(|aim| !running.is_empty() && !running.contains(aim) && sent.fate == Some(false))
        {
            let pointer =
                if verb == Method::TurnSteer { "/params/expectedTurnId" } else { "/params/turnId" };
            return Some((
                "REQ-5",
                pointer,
                format!(
                    "the turn that is running is {}, and the app aimed {verb} at {aim}",
                    running.join(" or ")
                ),
            ));
        }
        // An app may try first, and resume only when codex says that it must.
        let has_resumed = self.sent.values().any(|other| {
            other.verb == Method::ThreadResume
                && other.thread == thread
                && other.at > self.broken_at
        });
        let is_unloaded =
            sent.fate == Some(false) && sent.refusal.contains("not found") && !has_resumed;
        (is_unloaded && is_final).then(|| {
            (
                "REQ-5",
                "/params/threadId",
                format!(
                    "the app sent {verb} to a new server without resuming the thread: {}",
                    sent.refusal
                ),
            )
        })
    }

    fn looping(&self, sent: &SentRequest) -> Option<Slip> {
        let is_refused = |one: &SentRequest| {
            one.verb == Method::ThreadResume && one.fate == Some(false) && one.thread == sent.thread
        };
        let count = is_refused(sent).then(|| {
            self.sent.values().filter(|other| other.at <= sent.at && is_refused(other)).count()
        })?;
        (count > MOST_RESUMES).then(|| {
            (
                "WIRE-5",
                "",
                format!(
                    "codex has refused this resume {count} times, and the app keeps sending it"
                ),
            )
        })
    }
}
