//! The sub-agents that a chat must show, each in an object of its own and in any order.

use super::chat::Chat;
use super::form::Form;
use super::matching::first_unmatched;
use super::text::{ExpectedText, ShownText};
use crate::oracle::Violation;
use crate::oracle::model::{Message, Speaker, Thread};
use crate::oracle::view::ChildView;
use crate::protocol::Rule;

pub struct ExpectedChildren {
    pub declared: Vec<ExpectedChild>,
    /// How many more there may be.
    undeclared: usize,
}

pub struct ExpectedChild {
    pub is_busy: Option<bool>,
    /// Its latest message.
    latest: ExpectedText,
    /// Commentary that came after that, and may be shown in its place.
    commentary: Option<ExpectedText>,
    /// What only other threads have said.
    foreign: Vec<ExpectedText>,
    form: Form,
}

type Fits<'a> = &'a dyn Fn(&ExpectedChild, &ChildView) -> bool;

impl ExpectedChildren {
    pub(super) fn of(chat: &Chat<'_>, is_cut_off: bool) -> Option<Self> {
        // History may not name them.
        if chat.is_from_history() {
            return None;
        }
        // An app may draw a child from its first turn, which codex begins at once.
        let has_begun =
            |id: &&String| chat.model.threads.get(*id).is_some_and(|one| !one.turns.is_empty());
        let (begun, waiting): (Vec<_>, Vec<_>) = chat.family[1..].iter().partition(has_begun);
        let declared = begun.into_iter().filter_map(|id| ExpectedChild::of(chat, id, is_cut_off));
        let undeclared = chat.undeclared_threads().count() + waiting.len();
        Some(Self { declared: declared.collect(), undeclared })
    }

    pub fn violation(&self, shown: &[ChildView]) -> Option<Violation> {
        let count = self.declared.len();
        if !(count..=count + self.undeclared).contains(&shown.len()) {
            let message = format!("the number of children is {}, and must be {count}", shown.len());
            return Some(Violation::in_view(Rule::KID_8, message));
        }
        if let Some(child) = self.unmatched(shown, &ExpectedChild::has_text) {
            return Some(Violation::in_view(
                Rule::KID_8,
                format!("no child shows {}", child.quoted()),
            ));
        }
        if let Some(child) = self.unmatched(shown, &ExpectedChild::has_only_own_text) {
            let message =
                format!("the child that said {} shows another thread's words too", child.quoted());
            return Some(Violation::in_view(Rule::KID_2, message));
        }
        let child = self.unmatched(shown, &ExpectedChild::is_right)?;
        let state = if child.is_busy == Some(true) { "busy" } else { "idle" };
        let message = format!("the child that said {} must be {state}", child.quoted());
        Some(Violation::in_view(Rule::KID_8, message))
    }

    /// The first child that is left with no object that `fits` it, in a maximum matching.
    fn unmatched(&self, shown: &[ChildView], fits: Fits<'_>) -> Option<&ExpectedChild> {
        let fits = |child: usize, object: usize| fits(&self.declared[child], &shown[object]);
        Some(&self.declared[first_unmatched(self.declared.len(), shown.len(), &fits)?])
    }
}

impl ExpectedChild {
    fn of(chat: &Chat<'_>, id: &str, is_cut_off: bool) -> Option<Self> {
        let thread = chat.model.threads.get(id)?;
        let others = chat.model.threads.iter().filter(|(other, _)| *other != id);
        let foreign = others.flat_map(|(_, other)| replies(other));
        let text = |message: &Message| chat.text(&message.text, Rule::KID_8);
        let own = Vec::from_iter(thread.messages().map(text));
        let foreign = foreign
            .map(text)
            .filter(|ban| ban.is_distinctive() && own.iter().all(|own| !ban.is_in(own.reduced())));

        let answer = replies(thread).rfind(|message| message.speaker == Speaker::Agent);
        let commentary =
            replies(thread).next_back().filter(|last| last.speaker == Speaker::Commentary);
        let is_state_known = !thread.is_stale && !is_cut_off;
        Some(Self {
            is_busy: if is_state_known { Some(thread.is_running()) } else { None },
            latest: answer.map_or_else(|| chat.text("", Rule::KID_8), text),
            commentary: commentary.map(text),
            foreign: foreign.collect(),
            form: chat.form,
        })
    }

    pub fn text(&self) -> &str {
        &self.latest.text
    }

    fn has_text(&self, shown: &ChildView) -> bool {
        let shown = ShownText::new(shown.text.as_deref(), self.form);
        let mut texts = [&self.latest].into_iter().chain(&self.commentary);
        texts.any(|text| text.is_blank() || text.is_in(&shown.reduced))
    }

    fn has_only_own_text(&self, shown: &ChildView) -> bool {
        let text = ShownText::new(shown.text.as_deref(), self.form);
        self.has_text(shown) && self.foreign.iter().all(|other| !other.is_in(&text.reduced))
    }

    fn is_right(&self, shown: &ChildView) -> bool {
        self.has_only_own_text(shown) && self.is_busy.is_none_or(|is_busy| is_busy == shown.busy)
    }

    fn quoted(&self) -> String {
        if self.latest.is_blank() { "nothing yet".into() } else { self.latest.quoted() }
    }
}

/// The whole messages that are not the user's.
fn replies(thread: &Thread) -> impl DoubleEndedIterator<Item = &Message> {
    thread.messages().filter(|message| message.is_whole && !message.is_users())
}
