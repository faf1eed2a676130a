//! Sets a view beside what it must be, member by member.

use serde::Serialize;

use super::console::{ChildView, Hello, MessageView, View};
use super::demand::{ExpectedChild, ExpectedView, Law};
use super::transcript::{ExpectedText, Presence, times};
use crate::case::{AppCapability, TurnStatus};
use crate::platform::terminal::shorten;

/// A longer transcript is shown by its end.
const ROWS_SHOWN: usize = 24;

/// One member of a view.
#[derive(Clone, Debug, Serialize)]
pub struct MemberComparison {
    pub member: &'static str,
    pub expected: Vec<String>,
    pub actual: Vec<String>,
    /// What is wrong with it.
    pub fault: Option<String>,
    /// Empty if it is the driver that is at fault.
    #[serde(skip)]
    pub rule: Law,
}

type Defect = Option<(Law, String)>;

impl ExpectedView {
    pub fn compare(&self, screen: &View, profile: &Hello) -> Vec<MemberComparison> {
        let can = |ability| profile.can.contains(&ability);
        let mut aspects = vec![self.of_busy(screen), self.of_outcome(screen)];
        aspects.extend(
            can(AppCapability::Messages)
                .then(|| self.of_messages(screen, can(AppCapability::Streaming))),
        );
        aspects.extend(
            (screen.reply.is_some() || !can(AppCapability::Messages))
                .then(|| self.of_reply(screen)),
        );
        aspects.extend(can(AppCapability::Cards).then(|| self.of_cards(screen)));
        aspects.extend(can(AppCapability::Children).then(|| self.of_children(screen)));
        aspects.extend(can(AppCapability::Tokens).then(|| self.of_tokens(screen)));
        aspects
    }

    fn of_busy(&self, screen: &View) -> MemberComparison {
        let defect = self.busy.filter(|(busy, _)| *busy != screen.busy).map(|(busy, rule)| {
            (
                rule,
                if busy {
                    "the chat is idle, though its turn is not over"
                } else {
                    "the chat is still busy"
                }
                .into(),
            )
        });
        aspect("busy", [or_any(self.busy.map(|(busy, _)| busy))], [screen.busy.to_string()], defect)
    }

    fn of_outcome(&self, screen: &View) -> MemberComparison {
        let (right, rule) = &self.outcomes;
        let word = |outcome: &Option<TurnStatus>| {
            outcome.map_or("null".into(), |outcome| outcome.to_string())
        };
        let mut words: Vec<_> = right.iter().map(word).collect();
        words.sort();
        words.dedup();
        let (wanted, actual) = (
            or_any((!words.is_empty() && !screen.busy).then(|| words.join(" or "))),
            word(&screen.outcome),
        );
        let is_wrong = !screen.busy && !right.is_empty() && !right.contains(&screen.outcome);
        let defect =
            is_wrong.then(|| (*rule, format!("the outcome is {actual}, and must be {wanted}")));
        aspect("outcome", [wanted], [actual], defect)
    }

    fn of_messages(&self, screen: &View, streams: bool) -> MemberComparison {
        let row = |one: &ExpectedText| {
            let role =
                one.is_users.map_or("any", |is_users| if is_users { "user" } else { "agent" });
            let is_optional = one.presence == Presence::Optional
                || (one.presence == Presence::Streamed && !streams);
            format!("{role}: {}{}", one.quoted(), if is_optional { " (or not)" } else { "" })
        };
        let shown = |bubble: &MessageView| {
            format!(
                "{}: {}",
                shorten(bubble.role.as_deref().unwrap_or_default(), 20),
                quoted(&bubble.text)
            )
        };
        let defect = match &screen.messages {
            Some(bubbles) => self.transcript.fault(bubbles, streams),
            None => lacks("messages"),
        };
        aspect(
            "messages",
            self.transcript.said.iter().map(row),
            screen.messages.iter().flatten().map(shown),
            defect,
        )
    }

    fn of_reply(&self, screen: &View) -> MemberComparison {
        let (demand, text) = (
            self.reply.as_ref().filter(|_| !screen.busy),
            screen.reply.as_deref().unwrap_or_default(),
        );
        let hint = match (&screen.reply, &screen.messages) {
            (None, Some(_)) => {
                "; `messages` can take its place only if `can` in the hello has that word"
            }
            _ => "",
        };
        let defect = demand.and_then(|(answer, banned)| {
            let count = text.matches(&answer.text).count();
            match banned.iter().find(|ban| text.contains(&ban.text)) {
                Some(ban) => Some((
                    ban.rule,
                    format!(
                        "the reply has {}, which is no part of this turn's answer",
                        ban.quoted()
                    ),
                )),
                None => (count == 0 || answer.copies(text, [answer].into_iter()) > answer.most)
                    .then(|| {
                        (
                            answer.rule,
                            format!(
                                "{} must stand once in the reply, and stands {}{hint}",
                                answer.quoted(),
                                times(count)
                            ),
                        )
                    }),
            }
        });
        aspect(
            "reply",
            [or_any(demand.map(|(answer, _)| answer.quoted()))],
            [quoted(&screen.reply)],
            defect,
        )
    }

    fn of_cards(&self, screen: &View) -> MemberComparison {
        let (least, most, rule) = self.cards;
        let wanted = if least == most { least.to_string() } else { format!("{least} to {most}") };
        let defect = screen.cards.map_or(lacks("cards"), |cards| {
            (!(least..=most).contains(&cards))
                .then(|| (rule, format!("the number of cards is {cards}, and must be {wanted}")))
        });
        aspect("cards", [wanted], [or_null(screen.cards)], defect)
    }

    fn of_children(&self, screen: &View) -> MemberComparison {
        let state = |busy: Option<bool>| {
            busy.map_or("busy or idle", |busy| if busy { "busy" } else { "idle" })
        };
        let wanted = self.children.iter().flat_map(|(children, _)| children);
        let wanted =
            wanted.map(|child| format!("{}: {:?}", state(child.busy), shorten(&child.text, 80)));
        let shown = screen
            .children
            .iter()
            .flatten()
            .map(|child| format!("{}: {}", state(Some(child.busy)), quoted(&child.text)));
        let defect = match (&self.children, &screen.children) {
            (_, None) => lacks("children"),
            (Some((children, spare)), Some(helpers)) => misfit(children, *spare, helpers),
            _ => None,
        };
        aspect(
            "children",
            wanted.chain(self.children.is_none().then(|| "any".into())),
            shown,
            defect,
        )
    }

    fn of_tokens(&self, screen: &View) -> MemberComparison {
        let wrong = self.tokens.filter(|tokens| Some(*tokens) != screen.tokens);
        let defect = wrong.map(|tokens| {
            (
                "TOK-1",
                format!("the token count is {}, and must be {tokens}", or_null(screen.tokens)),
            )
        });
        aspect("tokens", [or_any(self.tokens)], [or_null(screen.tokens)], defect)
    }
}

/// Each child needs an object of its own. That is a matching, found by augmenting paths.
fn misfit(children: &[ExpectedChild], spare: usize, helpers: &[ChildView]) -> Defect {
    fn seat(
        child: usize,
        fits: &dyn Fn(usize, usize) -> bool,
        seats: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        (0..seats.len()).any(|at| {
            let is_free = fits(child, at)
                && !std::mem::replace(&mut tried[at], true)
                && seats[at].is_none_or(|other| seat(other, fits, seats, tried));
            seats[at] = if is_free { Some(child) } else { seats[at] };
            is_free
        })
    }
    if !(children.len()..=children.len() + spare).contains(&helpers.len()) {
        return Some((
            "KID-8",
            format!("the number of children is {}, and must be {}", helpers.len(), children.len()),
        ));
    }
    let text = |at: usize| helpers[at].text.as_deref().unwrap_or_default();
    let has_text = |child: usize, at| {
        let ExpectedChild { text: latest, remark, .. } = &children[child];
        [latest].into_iter().chain(remark).any(|words| text(at).contains(words))
    };
    let is_pure = |child: usize, at| {
        has_text(child, at) && children[child].foreign.iter().all(|other| !text(at).contains(other))
    };
    let is_right = |child: usize, at: usize| {
        is_pure(child, at) && children[child].busy.is_none_or(|busy| busy == helpers[at].busy)
    };
    let unseated = |fits: &dyn Fn(usize, usize) -> bool| {
        let mut seats = vec![None; helpers.len()];
        let child = (0..children.len())
            .find(|child| !seat(*child, fits, &mut seats, &mut vec![false; helpers.len()]))?;
        let said = Some(&children[child].text).filter(|text| !text.is_empty());
        Some((
            said.map_or("nothing yet".into(), |text| format!("{:?}", shorten(text, 80))),
            children[child].busy == Some(true),
        ))
    };
    (unseated(&has_text).map(|(text, _)| ("KID-8", format!("no child shows {text}"))))
        .or_else(|| {
            unseated(&is_pure).map(|(text, _)| {
                ("KID-2", format!("the child that said {text} shows another thread's words too"))
            })
        })
        .or_else(|| {
            unseated(&is_right).map(|(text, busy)| {
                (
                    "KID-8",
                    format!(
                        "the child that said {text} must be {}",
                        if busy { "busy" } else { "idle" }
                    ),
                )
            })
        })
}

fn aspect(
    member: &'static str,
    expected: impl IntoIterator<Item = String>,
    actual: impl IntoIterator<Item = String>,
    defect: Defect,
) -> MemberComparison {
    let tail = |mut rows: Vec<String>| {
        if let Some(excess @ 1..) = rows.len().checked_sub(ROWS_SHOWN) {
            rows.splice(..excess, [format!("({excess} earlier rows)")]);
        }
        if rows.is_empty() { vec!["none".into()] } else { rows }
    };
    let (rule, fault) = defect.unzip();
    MemberComparison {
        member,
        expected: tail(Vec::from_iter(expected)),
        actual: tail(Vec::from_iter(actual)),
        fault,
        rule: rule.unwrap_or_default(),
    }
}

fn lacks(member: &str) -> Defect {
    Some(("", format!("the driver's hello has `{member}`, and its view does not")))
}

fn quoted(text: &Option<String>) -> String {
    or_null(text.as_ref().map(|text| format!("{:?}", shorten(text, 80))))
}

fn or_any(value: Option<impl ToString>) -> String {
    value.map_or("any".into(), |value| value.to_string())
}

fn or_null(value: Option<impl ToString>) -> String {
    value.map_or("null".into(), |value| value.to_string())
}
