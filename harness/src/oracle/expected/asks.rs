//! What each card of a chat must say.

use serde_json::Value;

use super::chat::Chat;
use super::matching::first_unmatched;
use super::subject::{Subject, Words, elements};
use crate::oracle::Violation;
use crate::oracle::model::Card;
use crate::protocol::{Method, Rule};

pub struct ExpectedAsks {
    /// For each card that may be up, all that it must name.
    pub cards: Vec<Vec<Subject>>,
    /// One of them is not about a command.
    pub has_other_card: bool,
}

impl ExpectedAsks {
    pub(super) fn of(chat: &Chat<'_>) -> Self {
        let requests = &chat.model.requests;
        let may_be_up = |card: &&Card| {
            let is_own = chat.family.contains(&card.thread)
                || chat.undeclared_threads().any(|id| *id == card.thread);
            is_own
                && (card.is_open()
                    || card.is_closing()
                    || (chat.model.is_away && !card.is_answered))
        };
        let mut cards = Vec::from_iter(
            requests.cards.iter().filter(may_be_up).map(|card| subjects(chat, card)),
        );
        cards.extend(std::iter::repeat_n(Vec::new(), requests.unhandled_count()));
        let is_command = |card: &Card| Method::of_frame(&card.frame) == Method::CommandApproval;
        let has_other_card = !requests.cards.iter().filter(may_be_up).all(is_command);
        Self { cards, has_other_card }
    }

    /// `count` is the view's `cards`.
    pub fn violation(&self, asks: &[String], count: usize) -> Option<Violation> {
        if asks.len() != count {
            let message =
                format!("there are {count} cards, and `asks` has the texts of {}", asks.len());
            return Some(Violation::in_view(Rule::APR_10, message));
        }
        // That is a fault of `cards`.
        if asks.len() > self.cards.len() {
            return None;
        }
        let asks = Vec::from_iter(asks.iter().map(|ask| Words::of(ask)));
        let names = |ask: usize, card: usize| {
            self.cards[card].iter().all(|one| one.is_named_by(&asks[ask]))
        };
        let ask = &asks[first_unmatched(asks.len(), self.cards.len(), &names)?];
        let is_unnamed = |subject: &&Subject| asks.iter().all(|ask| !subject.is_named_by(ask));
        let mut subjects = self.cards.iter().flatten();
        let missing = subjects
            .clone()
            .find(is_unnamed)
            .or_else(|| subjects.find(|one| !one.is_named_by(ask)));
        let message = match missing {
            Some(subject) => {
                format!("a card does not name {}, which it is about", subject.quoted())
            }
            None => "two cards name the same request".into(),
        };
        Some(Violation::in_view(Rule::APR_10, message))
    }
}

fn subjects(chat: &Chat<'_>, card: &Card) -> Vec<Subject> {
    let params = &card.frame["params"];
    let mut subjects = match Method::of_frame(&card.frame) {
        // For the network, a screen names the host.
        Method::CommandApproval if params["networkApprovalContext"].is_null() => {
            vec![Subject::of_command(params)]
        }
        Method::FileApproval => files(chat, card),
        // A screen may ask one question after another.
        Method::UserInput => {
            vec![Subject::new(
                elements(&params["questions"]).filter_map(|one| one["question"].as_str()),
            )]
        }
        // The approval of a tool comes as one, and a screen may put that in its own words.
        Method::Elicitation if params["_meta"]["codex_approval_kind"].is_string() => {
            let message = params["message"].as_str().unwrap_or_default();
            vec![Subject::new([message].into_iter().chain(message.split('"').nth(1)))]
        }
        Method::Elicitation => vec![Subject::new(params["message"].as_str())],
        _ => Vec::new(),
    };
    subjects.retain(|subject| !subject.may_go_unnamed);
    subjects
}

/// The request names none. Its item does, if the app has heard or read that.
fn files(chat: &Chat<'_>, card: &Card) -> Vec<Subject> {
    let params: &Value = &card.frame["params"];
    let turns = chat.model.threads.get(&card.thread).into_iter().flat_map(|thread| &thread.turns);
    let turn = turns.into_iter().find(|turn| params["turnId"] == *turn.id);
    match turn.and_then(|turn| turn.tools.with_id(&params["itemId"])) {
        Some(tool) if !tool.is_omitted => Subject::all_of(&tool.item),
        _ => Vec::new(),
    }
}
