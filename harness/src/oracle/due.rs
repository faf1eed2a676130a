//! What must be on the screen, in brief. With it a driver can tell a wrong selector from a wrong app.

use serde::Serialize;

use super::{ExpectedView, Verdict, Violation};
use crate::protocol::Rule;

/// The start of a text is enough to find it.
const TEXT_CHARS: usize = 200;

/// What must be on the screen.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Due {
    pub busy: Option<bool>,
    /// The fewest that may be up.
    pub cards: usize,
    /// What the cards name.
    pub asks: Vec<String>,
    /// One of them is not about a command, as that of the samples is.
    pub has_other_card: bool,
    pub messages: Vec<DueMessage>,
    /// A sub-agent's text, which the driver has reported as the chat's own.
    pub foreign: Option<String>,
    /// What each sub-agent has said last.
    #[serde(skip)]
    pub children: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DueMessage {
    role: &'static str,
    text: String,
}

impl ExpectedView<'_> {
    pub fn due(&self, is_streaming: bool) -> Due {
        let rows = self.transcript.rows(is_streaming).filter(|row| !row.is_optional);
        let children = self.children.iter().flat_map(|all| &all.declared);
        let subjects = self.asks.iter().flat_map(|asks| asks.cards.iter().flatten());
        Due {
            busy: self.busy.map(|busy| busy.is_busy),
            cards: self.cards.as_ref().map_or(0, |cards| *cards.count.start()),
            asks: subjects.map(|subject| start_of(&subject.text)).collect(),
            messages: rows
                .map(|row| DueMessage { role: row.role, text: start_of(row.text) })
                .collect(),
            has_other_card: self.asks.as_ref().is_some_and(|asks| asks.has_other_card),
            foreign: None,
            children: children.map(|child| start_of(child.text())).collect(),
        }
    }
}

impl Due {
    /// The part that could explain a violation.
    pub fn about(self, violation: &Violation) -> Self {
        match violation.symptoms.first().map(String::as_str) {
            Some("messages") if violation.rule == Some(Rule::KID_2) => Self {
                messages: self.messages,
                foreign: violation.text.as_deref().map(start_of),
                ..Self::default()
            },
            Some("messages") => Self { messages: self.messages, ..Self::default() },
            Some("children") => Self { children: self.children, ..Self::default() },
            Some("cards" | "asks") => {
                Self { busy: None, messages: Vec::new(), children: Vec::new(), ..self }
            }
            // An answer that never came may have been clicked wrongly.
            _ => Self {
                has_other_card: self.has_other_card && violation.verdict == Verdict::Hang,
                ..Self::default()
            },
        }
    }
}

fn start_of(text: &str) -> String {
    text.chars().take(TEXT_CHARS).collect()
}
