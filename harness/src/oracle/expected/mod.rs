//! What the view of one chat must be. Wherever correct clients may differ, it allows all.

mod asks;
mod cards;
mod chat;
mod children;
mod error;
mod form;
mod joined_text;
mod list;
mod matching;
mod occurrences;
mod reply;
mod run_together;
mod scenario;
mod status;
mod steps;
mod subject;
mod text;
mod tool;
mod tools;
mod transcript;

use codex_projection::Recording;

pub use self::asks::ExpectedAsks;
pub use self::cards::ExpectedCards;
use self::chat::Chat;
pub use self::children::ExpectedChildren;
pub use self::error::ExpectedError;
use self::form::Form;
pub use self::joined_text::ExpectedJoinedText;
pub use self::list::list_violation;
pub use self::reply::ExpectedReply;
pub use self::status::{ExpectedBusy, ExpectedOutcome};
pub use self::steps::ExpectedSteps;
pub use self::tools::ExpectedTools;
pub use self::transcript::ExpectedTranscript;
use super::SessionModel;
use crate::case::CheckSection;
use crate::protocol::Rule;

/// A member that is None may be anything.
#[derive(Default)]
pub struct ExpectedView<'a> {
    pub(super) busy: Option<ExpectedBusy>,
    pub(super) outcome: Option<ExpectedOutcome>,
    pub(super) transcript: ExpectedTranscript,
    pub(super) reply: Option<ExpectedReply>,
    pub(super) cards: Option<ExpectedCards>,
    pub(super) children: Option<ExpectedChildren>,
    pub(super) tokens: Option<u64>,
    pub(super) tools: Option<ExpectedTools>,
    pub(super) asks: Option<ExpectedAsks>,
    pub(super) error: Option<ExpectedError>,
    pub(super) steps: Option<ExpectedSteps>,
    pub(super) joined_text: Option<ExpectedJoinedText<'a>>,
}

/// What the runner knows beyond the frames.
#[derive(Clone, Copy, Default)]
pub struct Setting {
    pub is_on_socket: bool,
    /// The server has fallen silent, and the app's deadline is to run out.
    pub is_silent: bool,
    /// The app's texts are as a screen draws them.
    pub is_rendered: bool,
}

impl<'a> ExpectedView<'a> {
    /// For an app, at this moment of its session.
    pub fn of_chat(model: &SessionModel, name: &str, setting: Setting) -> Self {
        let form = if setting.is_rendered { Form::Rendered } else { Form::Exact };
        let chat = Chat { form, ..Chat::of(model, name) };
        // An app on a socket cannot tell a drop from a death.
        let is_cut_off = setting.is_on_socket && model.is_away;
        // Its count comes with the result that first tells the app of the thread.
        let is_new_fork = chat.thread.turns.last().is_some_and(|turn| turn.is_copy);
        let mut view = Self {
            transcript: ExpectedTranscript::of(&chat),
            reply: ExpectedReply::of(&chat),
            cards: Some(ExpectedCards::of(&chat, is_cut_off)),
            children: ExpectedChildren::of(&chat, is_cut_off),
            tokens: if is_new_fork { None } else { chat.thread.tokens },
            asks: Some(ExpectedAsks::of(&chat)),
            ..Self::default()
        };
        if setting.is_silent {
            view.busy = Some(ExpectedBusy { is_busy: false, rule: Rule::TURN_10 });
            view.outcome = Some(ExpectedOutcome::any_failure(Rule::TURN_10));
        } else if !is_cut_off {
            view.busy = ExpectedBusy::of(&chat);
            view.outcome = ExpectedOutcome::of(&chat);
            view.tools = Some(ExpectedTools::of(&chat));
            view.error = ExpectedError::of(&chat);
            view.steps = Some(ExpectedSteps::of(&chat));
        }
        view
    }

    /// For the result of a one-turn driver. Nothing holds its server back, so the session does not
    /// show how far its client had read. The `check` section says which results are right.
    pub fn of_result(
        check: &'a CheckSection,
        model: &'a SessionModel,
        session: &'a Recording,
    ) -> Self {
        let allowed = check.status.0.iter().copied().map(Some).collect();
        Self {
            outcome: Some(ExpectedOutcome { allowed, rule: check.chief_rule() }),
            joined_text: Some(ExpectedJoinedText { check, model, session }),
            ..Self::default()
        }
    }

    /// Whether a turn runs in a chat, and its user has not asked for that.
    pub fn has_unasked_turn(model: &SessionModel, name: &str) -> bool {
        let busy = ExpectedBusy::of(&Chat::of(model, name));
        busy.is_some_and(|busy| busy.is_busy && busy.rule == Rule::TURN_9)
    }

    /// Whether no turn runs in a chat, and none has been asked for.
    pub fn is_idle(model: &SessionModel, name: &str) -> bool {
        ExpectedBusy::of(&Chat::of(model, name)).is_some_and(|busy| !busy.is_busy)
    }
}
