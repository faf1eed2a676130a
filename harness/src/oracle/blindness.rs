//! What codex may do, and the protocol between an agent and its editor cannot pass on.

use super::SessionModel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blindness {
    /// A message starts again, or completes with other words than were streamed.
    RetractedText,
    /// A turn runs that the user has not asked for.
    UnaskedTurn,
}

impl Blindness {
    /// Whether the session has come to it.
    pub fn applies_to(self, model: &SessionModel) -> bool {
        match self {
            Self::RetractedText => {
                let mut messages = model.threads.values().flat_map(|thread| thread.messages());
                messages.any(|one| one.retracted.iter().any(|old| !one.text.starts_with(old)))
            }
            Self::UnaskedTurn => {
                model.chats().iter().any(|chat| super::ExpectedView::has_unasked_turn(model, chat))
            }
        }
    }

    /// Completes "it has no way to".
    pub fn words(self) -> &'static str {
        match self {
            Self::RetractedText => "take back text that has been streamed",
            Self::UnaskedTurn => "tell of a turn that no prompt began",
        }
    }
}
