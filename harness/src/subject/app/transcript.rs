//! Holds a transcript to what was said. Apps group and decorate messages as they like, so it goes by
//! substrings: each text as often as it was said, in order, under its role.

use super::console::MessageView;
use super::demand::{Chat, Law};
use super::strand::{Message, Speaker, Thread};
use crate::case::Action;
use crate::platform::terminal::shorten;

/// A shorter text may be anywhere by chance, so it is never forbidden.
const TELLING_CHARS: usize = 4;

/// A shorter text, such as "Done.", may be in an app's own words too. It counts as doubled only in rows that have no such words.
const UNMISTAKABLE_CHARS: usize = 12;

/// A text, and the rule that is broken if it is not where it should be.
#[derive(Clone, Default)]
pub struct ExpectedText {
    pub text: String,
    pub rule: Law,
    /// None for any role.
    pub is_users: Option<bool>,
    /// How often it may stand. Zero for one that must not.
    pub most: usize,
    pub presence: Presence,
    /// It need keep its place only among the user's rows, as steered input does.
    pub floats: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Required,
    /// Required of an app that streams.
    Streamed,
    /// Required, anywhere.
    Loose,
    Optional,
}

pub struct ExpectedTranscript {
    pub said: Vec<ExpectedText>,
    banned: Vec<ExpectedText>,
    has_history: bool,
}

impl ExpectedText {
    pub fn new(text: &str, rule: Law) -> Self {
        Self { text: text.trim().into(), rule, ..Self::default() }
    }

    pub fn is_telling(&self) -> bool {
        self.text.chars().nth(TELLING_CHARS - 1).is_some()
    }

    /// How often it stands in `text`, and cannot be the app's own words. `known` is all that was said.
    pub fn copies<'a>(&self, text: &str, known: impl Iterator<Item = &'a Self>) -> usize {
        let has_own_words = || {
            let mut known: Vec<_> = known.map(|one| &one.text).collect();
            known.sort_by_key(|known| std::cmp::Reverse(known.len()));
            known
                .iter()
                .fold(text.to_owned(), |rest, known| rest.replace(*known, ""))
                .contains(char::is_alphanumeric)
        };
        let count = text.matches(&self.text).count();
        if count > 0 && self.text.chars().nth(UNMISTAKABLE_CHARS - 1).is_none() && has_own_words() {
            0
        } else {
            count
        }
    }

    /// What a thread streamed, and then took back.
    pub fn void(strand: &Thread) -> impl Iterator<Item = Self> {
        let texts = strand.words().flat_map(|words| &words.void);
        texts.map(|text| Self { is_users: Some(false), ..Self::new(text, "MSG-3") })
    }

    pub fn quoted(&self) -> String {
        format!("{:?}", shorten(&self.text, 80))
    }

    fn fits(&self, bubble: &MessageView) -> bool {
        self.is_users.is_none_or(|is_users| {
            bubble.role.as_deref() == Some(if is_users { "user" } else { "agent" })
        })
    }

    fn count(&self, bubbles: &[MessageView]) -> usize {
        let texts =
            bubbles.iter().filter(|bubble| self.fits(bubble)).flat_map(|bubble| &bubble.text);
        texts.map(|text| text.matches(&self.text).count()).sum()
    }
}

impl ExpectedTranscript {
    pub fn of(chat: &Chat<'_>) -> Self {
        let strand = chat.strand;
        let typed = chat.actions().filter_map(|(at, action)| match action {
            Action::Send { text, .. } | Action::Steer { text, .. } => {
                Some((*at, text.as_str(), matches!(action, Action::Steer { .. })))
            }
            _ => None,
        });
        let (mut unechoed, mut said): (Vec<_>, _) = (typed.collect(), Vec::new());
        let input = |at, text| {
            let most = chat.attempts(at, text).filter(|sent| sent.fate != Some(true)).count() + 1;
            ExpectedText { is_users: Some(true), most, ..ExpectedText::new(text, "MSG-7") }
        };
        for round in &strand.turns {
            let has_answer = round.words.iter().any(|words| words.speaker == Speaker::Agent);
            for words in &round.words {
                let is_its_echo = |(at, text, _): &(_, &str, _)| {
                    *at < words.at && words.text.contains(text.trim())
                };
                let echoed = unechoed
                    .iter()
                    .rposition(is_its_echo)
                    .filter(|_| words.speaker == Speaker::User);
                said.push(match echoed.map(|index| unechoed.remove(index)) {
                    Some((at, text, _)) if words.is_unsaved && words.is_optional => {
                        ExpectedText { presence: Presence::Optional, ..input(at, text) }
                    }
                    Some((at, text, floats)) => ExpectedText { floats, ..input(at, text) },
                    None => spoken(chat, words, round.end.is_some(), has_answer),
                });
            }
        }
        for (at, text, _) in unechoed {
            let is_refused = chat
                .attempts(at, text)
                .next_back()
                .map_or(chat.model.is_orphaned(chat.name), |sent| sent.fate == Some(false));
            let own = input(at, text);
            let presence = if is_refused { Presence::Loose } else { Presence::Optional };
            said.push(ExpectedText { presence, ..own });
        }
        said.retain(|one| !one.text.is_empty());

        // An error row may quote input that was refused.
        let echoed = said
            .iter()
            .filter(|one| one.is_users == Some(true) && one.presence == Presence::Required);
        let misplaced = echoed.map(|one| ExpectedText {
            is_users: Some(false),
            ..ExpectedText::new(&one.text, "MSG-8")
        });
        let mut banned: Vec<_> =
            chat.foreign().chain(ExpectedText::void(strand)).chain(misplaced).collect();
        banned.retain(|ban| {
            ban.is_telling()
                && said.iter().all(|one| {
                    one.is_users == ban.is_users.map(|is| !is) || !one.text.contains(&ban.text)
                })
        });
        Self { said, banned, has_history: strand.has_history }
    }

    /// The first thing that is wrong.
    pub fn fault(&self, bubbles: &[MessageView], streams: bool) -> Option<(Law, String)> {
        let is_due = |one: &&ExpectedText| {
            one.presence == Presence::Required || (streams && one.presence == Presence::Streamed)
        };
        if let Some(ban) = self.banned.iter().find(|ban| ban.count(bubbles) > 0) {
            let whose = match ban.rule {
                "KID-2" => "a child said",
                "MSG-3" => "codex has taken back",
                _ if self.said.iter().any(|one| one.text == ban.text) => {
                    "the user said, under the agent's role"
                }
                _ => "belongs to another thread",
            };
            return Some((ban.rule, format!("the transcript has {}, which {whose}", ban.quoted())));
        }
        for one in &self.said {
            let within = |other: &ExpectedText| {
                let shares_role =
                    one.is_users.zip(other.is_users).is_none_or(|(own, other)| own == other);
                if shares_role { other.text.matches(&one.text).count() } else { 0 }
            };
            let is_counted = |other: &&ExpectedText| {
                (is_due(other) || other.presence == Presence::Loose)
                    && other.is_users == one.is_users
            };
            let least: usize = self.said.iter().filter(is_counted).map(within).sum();
            let (most, count): (usize, _) = (
                self.said.iter().map(|other| within(other) * other.most).sum(),
                one.count(bubbles),
            );
            let own =
                || bubbles.iter().filter(|bubble| one.fits(bubble)).flat_map(|bubble| &bubble.text);
            let copies = || own().map(|text| one.copies(text, self.said.iter())).sum::<usize>();
            let is_doubled = count > most && one.is_users.is_some() && copies() > most;
            if count < least || is_doubled {
                let rule = match one.is_users {
                    _ if self.has_history
                        && one.presence != Presence::Loose
                        && (is_doubled || one.rule != "MSG-3") =>
                    {
                        "MSG-4"
                    }
                    Some(false) if is_doubled => "MSG-3",
                    _ => one.rule,
                };
                let [wanted, count] = [if is_doubled { most } else { least }, count].map(times);
                let has_it = |bubble: &&MessageView| {
                    !one.fits(bubble)
                        && bubble.text.as_ref().is_some_and(|text| text.contains(&one.text))
                };
                let other = bubbles
                    .iter()
                    .find(has_it)
                    .and_then(|bubble| bubble.role.as_deref())
                    .filter(|role| !["user", "agent"].contains(role));
                let hint = other.map(|role| {
                    format!(
                        "; only the roles `user` and `agent` count, and not {:?}",
                        shorten(role, 20)
                    )
                });
                return Some((
                    rule,
                    format!(
                        "{} must stand {wanted}, and stands {count}{}",
                        one.quoted(),
                        hint.unwrap_or_default()
                    ),
                ));
            }
        }
        let due = || self.said.iter().filter(is_due).filter(|one| one.is_users.is_some());
        let stray = disorder(due().filter(|one| !one.floats), bubbles)
            .or_else(|| disorder(due().filter(|one| one.is_users == Some(true)), bubbles))?;
        Some((
            if self.has_history { "MSG-4" } else { "MSG-8" },
            format!("{} is out of order", stray.quoted()),
        ))
    }
}

/// What the chat's user did not type.
fn spoken(chat: &Chat<'_>, words: &Message, is_over: bool, has_answer: bool) -> ExpectedText {
    let is_own = || chat.model.inputs().any(|sent| sent.text == words.text);
    let presence = match words.speaker {
        _ if words.is_optional => Presence::Optional,
        // An app may send words of its own, and may show commentary apart.
        Speaker::User if is_own() => Presence::Optional,
        Speaker::Commentary => Presence::Optional,
        Speaker::Plan if words.is_whole && !has_answer && is_over => Presence::Loose,
        Speaker::Plan => Presence::Optional,
        _ if words.is_whole => Presence::Required,
        _ if is_over => Presence::Optional,
        _ => Presence::Streamed,
    };
    let rule = match words.speaker {
        Speaker::Plan => "MSG-9",
        Speaker::Agent
            if words.is_whole
                && !chat.strand.has_history
                && (!words.was_streamed || words.void.iter().any(|old| *old != words.text)) =>
        {
            "MSG-3"
        }
        _ if chat.strand.has_compacted => "CMP-2",
        _ => "MSG-8",
    };
    let is_users = (words.speaker != Speaker::Plan).then_some(words.speaker == Speaker::User);
    ExpectedText { is_users, most: 1, presence, ..ExpectedText::new(&words.text, rule) }
}

/// The first text that does not come after those before it.
fn disorder<'a>(
    texts: impl Iterator<Item = &'a ExpectedText>,
    bubbles: &[MessageView],
) -> Option<&'a ExpectedText> {
    let (mut row, mut offset) = (0, 0);
    for one in texts {
        let found =
            bubbles.iter().enumerate().skip(row).filter(|(_, bubble)| one.fits(bubble)).find_map(
                |(index, bubble)| {
                    let start = if index == row { offset } else { 0 };
                    Some((
                        index,
                        start + bubble.text.as_ref()?[start..].find(&one.text)? + one.text.len(),
                    ))
                },
            );
        let Some(place) = found else { return Some(one) };
        (row, offset) = place;
    }
    None
}

pub fn times(count: usize) -> String {
    match count {
        0 => "nowhere".into(),
        1 => "once".into(),
        count => format!("{count} times"),
    }
}
