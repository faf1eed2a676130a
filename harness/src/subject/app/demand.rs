//! What the view of one chat must be, given the truth. Wherever apps may differ, it allows all.

use super::model::{SentRequest, SessionModel, Tick};
use super::strand::{Message, Speaker, Thread, Turn, TurnEnd};
use super::transcript::{ExpectedText, ExpectedTranscript};
use crate::case::{Action, TurnStatus};
use crate::protocol::Method;

/// A rule's id.
pub type Law = &'static str;

pub struct ExpectedView {
    pub busy: Option<(bool, Law)>,
    /// The outcomes that are right. None among them is null.
    pub outcomes: (Vec<Option<TurnStatus>>, Law),
    pub transcript: ExpectedTranscript,
    /// What `reply` holds once, if the latest turn has given an answer, and what it must not hold.
    pub reply: Option<(ExpectedText, Vec<ExpectedText>)>,
    /// The fewest and the most.
    pub cards: (usize, usize, Law),
    /// The descendants, and how many more there may be.
    pub children: Option<(Vec<ExpectedChild>, usize)>,
    pub tokens: Option<u64>,
}

pub struct ExpectedChild {
    pub busy: Option<bool>,
    pub text: String,
    /// Commentary that came after that, and may be shown in its place.
    pub remark: Option<String>,
    /// What only other threads have said.
    pub foreign: Vec<String>,
}

/// What the conductor knows beyond the frames.
#[derive(Clone, Copy, Default)]
pub struct Setting {
    pub is_on_socket: bool,
    /// The server has fallen silent, and the app's deadline is to run out.
    pub is_silent: bool,
}

const ANY_FAILURE: [Option<TurnStatus>; 3] =
    [Some(TurnStatus::Failed), Some(TurnStatus::Interrupted), Some(TurnStatus::Error)];

impl ExpectedView {
    pub fn of(model: &SessionModel, chat: &str, setting: Setting) -> Self {
        let nothing = Thread::default();
        let thread = model.thread_of(chat).unwrap_or_default();
        let own = Chat {
            model,
            name: chat,
            thread,
            strand: model.threads.get(thread).unwrap_or(&nothing),
            family: model.family(thread),
        };
        let is_unsure = setting.is_on_socket && model.is_away;
        let mut demand = Self {
            busy: own.busy().filter(|_| !is_unsure),
            outcomes: own.outcomes(),
            transcript: ExpectedTranscript::of(&own),
            reply: own.reply(),
            cards: own.cards(is_unsure),
            children: own.children(is_unsure),
            tokens: own.strand.tokens,
        };
        if setting.is_silent {
            (demand.busy, demand.outcomes) =
                (Some((false, "TURN-10")), (ANY_FAILURE.into(), "TURN-10"));
        } else if is_unsure
            || own.strand.is_running()
            || (model.is_orphaned(chat) && own.waiting().is_none())
        {
            demand.outcomes.0.clear();
        }
        demand
    }
}

pub struct Chat<'a> {
    pub model: &'a SessionModel,
    pub name: &'a str,
    pub thread: &'a str,
    pub strand: &'a Thread,
    pub family: Vec<String>,
}

/// What has become of something that should start a turn, and has not.
#[derive(PartialEq, Eq)]
enum Wait {
    Open,
    Refused,
    Lost,
}

impl<'a> Chat<'a> {
    pub fn actions(&self) -> impl DoubleEndedIterator<Item = &'a (Tick, Action)> {
        self.model.actions.iter().filter(|(_, action)| action.chat() == Some(self.name))
    }

    /// The requests that carry what the user typed at `at`.
    pub fn attempts(
        &self,
        at: Tick,
        text: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a SentRequest> {
        let again = self.actions().find(|(later, action)| *later > at && matches!(action, Action::Send { text: own, .. } | Action::Steer { text: own, .. } if own == text));
        let (span, thread) = (at..again.map_or(Tick::MAX, |(at, _)| *at), self.thread);
        self.model.inputs().filter(move |sent| {
            span.contains(&sent.at) && sent.thread == thread && sent.text.contains(text.trim())
        })
    }

    fn waiting(&self) -> Option<Wait> {
        let (at, action) = self.actions().rfind(|(_, action)| {
            matches!(action, Action::Send { .. } | Action::Steer { .. } | Action::Compact { .. })
        })?;
        let latest = match action {
            Action::Send { text, .. } | Action::Steer { text, .. } => {
                self.attempts(*at, text).next_back()
            }
            _ => self.model.sent.values().rfind(|sent| {
                sent.at > *at && sent.verb == Method::Compact && sent.thread == self.thread
            }),
        };
        let (since, is_steer) =
            (latest.map_or(*at, |sent| sent.at), matches!(action, Action::Steer { .. }));
        let has_ended = |round: &Turn| round.end.as_ref().is_some_and(|(end, _)| *end > since);
        if self.strand.turns.iter().any(|round| round.began > since) {
            None
        } else if latest.map_or(self.model.is_orphaned(self.name), |sent| sent.fate == Some(false))
        {
            Some(Wait::Refused)
        } else if is_steer
            && (latest.is_none_or(|sent| sent.verb == Method::TurnSteer)
                || self.strand.turns.iter().any(has_ended))
        {
            None
        } else {
            Some(if self.model.broken_at > since { Wait::Lost } else { Wait::Open })
        }
    }

    fn busy(&self) -> Option<(bool, Law)> {
        let (latest, waiting) = (self.strand.turns.last(), self.waiting());
        let last_deed = self.actions().next_back();
        let is_compacting = matches!(last_deed, Some((_, Action::Compact { .. })));
        if let Some(round) = latest.filter(|_| self.strand.is_running()) {
            // An app may let its user go on at once, since codex may never answer a stop.
            if matches!(last_deed, Some((at, Action::Interrupt { .. })) if *at > round.began) {
                return None;
            }
            let before = self.strand.turns.iter().rev().nth(1).map_or(0, |round| round.began);
            let is_asked = self.actions().any(|(at, action)| {
                (before..round.began).contains(at)
                    && !matches!(action, Action::Answer { .. } | Action::Interrupt { .. })
            });
            let rule = match (is_asked, round.has_gap) {
                (false, _) => "TURN-9",
                (_, true) => "TURN-4",
                _ if is_compacting => "CMP-2",
                _ => self.strand.lure.unwrap_or("TURN-6"),
            };
            return Some((true, rule));
        }
        let has_busy_child = self.family.iter().any(|thread| self.model.is_running(thread));
        let is_stranger = |(thread, strand): (&String, &Thread)| {
            strand.is_running() && !self.family.contains(thread)
        };
        Some(match (waiting, latest.and_then(|round| Some(&round.end.as_ref()?.1))) {
            (Some(Wait::Open), _) => (true, if is_compacting { "CMP-2" } else { "TURN-6" }),
            _ if has_busy_child => return None,
            (Some(Wait::Refused), _) => (false, "WIRE-5"),
            (Some(Wait::Lost), _) | (_, Some(TurnEnd::Died | TurnEnd::Read(_))) => {
                (false, "TURN-4")
            }
            _ if self.model.threads.iter().any(is_stranger) => (false, "TURN-9"),
            _ if self.strand.has_compacted => (false, "CMP-2"),
            _ => (false, "TURN-2"),
        })
    }

    /// Empty if any is right.
    fn outcomes(&self) -> (Vec<Option<TurnStatus>>, Law) {
        let but_completed = || ANY_FAILURE.into_iter().chain([None]).collect::<Vec<_>>();
        let latest =
            self.strand.turns.last().and_then(|round| Some((round, &round.end.as_ref()?.1)));
        let (round, finish) = match (self.waiting(), latest) {
            // The latest turn is still an earlier one, unless the app counts the attempt.
            (Some(_), Some(_)) => return (Vec::new(), "WIRE-5"),
            (Some(Wait::Lost), None) => return (but_completed(), "TURN-4"),
            (_, None) => return (but_completed(), "WIRE-5"),
            (None, Some(latest)) => latest,
        };
        let was_stopped = self
            .actions()
            .any(|(at, action)| *at > round.began && matches!(action, Action::Interrupt { .. }));
        let of = |status: &str| match status {
            "completed" => vec![Some(TurnStatus::Completed)],
            "failed" => vec![Some(TurnStatus::Failed), Some(TurnStatus::Error)],
            "interrupted" if was_stopped => {
                vec![Some(TurnStatus::Interrupted), Some(TurnStatus::Error)]
            }
            "interrupted" => ANY_FAILURE.into(),
            _ => ANY_FAILURE.into_iter().chain([Some(TurnStatus::Completed)]).collect(),
        };
        let (mut right, rule) = match finish {
            TurnEnd::Died if round.has_fatal_error => return (but_completed(), "TURN-3"),
            TurnEnd::Died => (but_completed(), "TURN-4"),
            TurnEnd::Heard(status) => {
                (of(status), if self.family.len() > 1 { "KID-3" } else { "TURN-2" })
            }
            // 0.142.5 reads a failed turn back as completed.
            TurnEnd::Read(status) if round.has_fatal_error => {
                ([of(status), of("failed")].concat(), "TURN-4")
            }
            TurnEnd::Read(status) => (of(status), "TURN-4"),
        };
        right.extend(
            round
                .second_opinion
                .iter()
                .filter(|status| *status != "inProgress")
                .flat_map(|status| of(status)),
        );
        // The app may have raised an error for a lost connection, or for a steer or a stop that was refused.
        let was_cut_off =
            round.end.as_ref().is_some_and(|(end, _)| *end <= self.model.seen_before_break);
        let is_troubled = self.model.sent.values().any(|sent| {
            sent.at > round.began && sent.thread == self.thread && sent.fate == Some(false)
        });
        right.extend(
            (round.has_gap || is_troubled || was_cut_off).then_some(Some(TurnStatus::Error)),
        );
        // It did not see the end of a turn that was over when it opened the thread.
        right.extend(matches!(finish, TurnEnd::Read(_) if round.end.as_ref().is_some_and(|(end, _)| *end == round.began)).then_some(None));
        (right, rule)
    }

    fn reply(&self) -> Option<(ExpectedText, Vec<ExpectedText>)> {
        let (round, earlier) = self.strand.turns.split_last()?;
        let has_completed = matches!(&round.end, Some((_, TurnEnd::Heard(status) | TurnEnd::Read(status))) if status == "completed");
        let last = |speaker| {
            round.words.iter().rfind(|words| {
                words.is_whole
                    && !words.is_optional
                    && words.speaker == speaker
                    && !words.text.trim().is_empty()
            })
        };
        let answer = last(Speaker::Agent)
            .or(last(Speaker::Plan))
            .filter(|_| has_completed && self.waiting().is_none())?;
        let spoken = |words: &Message, rule| ExpectedText::new(&words.text, rule);
        let commentary = round
            .words
            .iter()
            .filter(|words| words.speaker == Speaker::Commentary)
            .map(|words| spoken(words, "MSG-9"));
        let stale = earlier
            .iter()
            .flat_map(|round| &round.words)
            .filter(|words| words.speaker != Speaker::User && words.is_whole);
        let mut banned: Vec<_> = commentary
            .chain(round.thoughts.iter().map(|thought| ExpectedText::new(thought, "MSG-9")))
            .chain(stale.map(|words| spoken(words, "MSG-8")))
            .chain(self.foreign())
            .chain(ExpectedText::void(self.strand))
            .collect();
        let may_stand = || {
            round
                .words
                .iter()
                .filter(|words| matches!(words.speaker, Speaker::Agent | Speaker::Plan))
        };
        banned.retain(|ban| {
            ban.is_telling() && may_stand().all(|words| !words.text.contains(&ban.text))
        });
        let rule = if answer.speaker == Speaker::Plan
            || round.words.iter().any(|words| words.speaker == Speaker::Commentary)
        {
            "MSG-9"
        } else {
            "MSG-3"
        };
        let copies = may_stand().map(|words| words.text.matches(answer.text.trim()).count()).sum();
        Some((ExpectedText { most: copies, ..spoken(answer, rule) }, banned))
    }

    /// What other threads have said.
    pub fn foreign(&self) -> impl Iterator<Item = ExpectedText> {
        let chats: Vec<_> =
            self.model.chats().into_iter().filter_map(|chat| self.model.thread_of(chat)).collect();
        let others = self.model.threads.iter().filter(|(thread, _)| *thread != self.thread);
        others.flat_map(move |(thread, strand)| {
            let rule = match self.model.lineage(thread).last() {
                Some(root) if root == self.thread => "KID-2",
                Some(root) if chats.contains(&root) => "MSG-8",
                _ => "TURN-9",
            };
            strand.words().map(move |words| ExpectedText {
                is_users: Some(words.speaker == Speaker::User),
                ..ExpectedText::new(&words.text, rule)
            })
        })
    }

    /// A thread that nobody has declared yet may be a child.
    fn undeclared(&self) -> impl Iterator<Item = &'a String> {
        let is_ours = |thread: &str| self.model.sent.values().any(|sent| sent.thread == thread);
        let threads = self.model.threads.iter().filter(move |(thread, strand)| {
            strand.parent.is_none() && *thread != self.thread && !is_ours(thread)
        });
        threads.map(|(thread, _)| thread)
    }

    fn cards(&self, is_unsure: bool) -> (usize, usize, Law) {
        let all = &self.model.requests.all;
        let own = || all.iter().filter(|card| self.family.contains(&card.thread));
        let open = own().filter(|card| card.is_open()).count();
        let early = all.iter().filter(|card| {
            card.is_open() && self.undeclared().any(|thread| *thread == card.thread)
        });
        let most = open + own().filter(|card| card.is_closing()).count() + early.count();
        let is_stopping = matches!(self.actions().next_back(), Some((_, Action::Interrupt { .. })))
            && self.strand.is_running();
        let rule = self.model.requests.rule.unwrap_or("APR-9");
        match (is_unsure, is_stopping) {
            // It cannot tell a drop from a death.
            (true, _) => (0, own().filter(|card| !card.is_answered).count(), rule),
            (_, true) => (0, most, rule),
            _ => (open, most, rule),
        }
    }

    fn children(&self, is_unsure: bool) -> Option<(Vec<ExpectedChild>, usize)> {
        // History may not name them.
        if matches!(self.actions().next(), Some((_, Action::Open { .. }))) {
            return None;
        }
        let texts =
            |strand: &'a Thread| strand.words().filter(|words| words.speaker != Speaker::User);
        let offspring = |thread: &String| {
            let strand = self.model.threads.get(thread)?;
            let others = self
                .model
                .threads
                .iter()
                .filter(|(other, _)| *other != thread)
                .flat_map(|(_, other)| texts(other));
            let foreign = others
                .filter(|words| words.is_whole)
                .map(|words| ExpectedText::new(&words.text, "KID-2"));
            let foreign = foreign.filter(|ban| {
                ban.is_telling() && strand.words().all(|own| !own.text.contains(&ban.text))
            });
            Some(ExpectedChild {
                busy: (!strand.turns.is_empty() && !strand.is_stale && !is_unsure)
                    .then(|| strand.is_running()),
                text: texts(strand)
                    .rfind(|words| words.is_whole && words.speaker == Speaker::Agent)
                    .map(|words| words.text.trim().into())
                    .unwrap_or_default(),
                remark: texts(strand)
                    .rfind(|words| words.is_whole)
                    .filter(|words| words.speaker == Speaker::Commentary)
                    .map(|words| words.text.trim().into()),
                foreign: foreign.map(|ban| ban.text).collect(),
            })
        };
        Some((self.family[1..].iter().filter_map(offspring).collect(), self.undeclared().count()))
    }
}
