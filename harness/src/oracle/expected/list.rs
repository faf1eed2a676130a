//! Which threads the list of chats must have, and must not. It may have any others.

use crate::case::Action;
use crate::oracle::{SessionModel, Violation};
use crate::protocol::Rule;

/// `listed` has codex's ids.
pub fn list_violation(model: &SessionModel, listed: &[String]) -> Option<Violation> {
    let message = model.chats().into_iter().find_map(|chat| {
        let id = model.thread_of(chat)?;
        let thread = model.threads.get(id)?;
        let was_prompted = model
            .actions
            .iter()
            .any(|one| matches!(&one.action, Action::Send { chat: own, .. } if own == chat));
        // Codex saves a thread at its first turn. Another client may have archived it.
        let is_saved =
            was_prompted && thread.turns.iter().any(|turn| !turn.is_copy && !turn.is_running());
        let is_required = is_saved && !thread.is_ephemeral && thread.unloaded_at == 0;
        let count_in = |list: &[String]| list.iter().filter(|one| *one == id).count();
        // After an undo, codex itself may list a thread twice.
        let is_codexs = count_in(listed) <= count_in(&model.listed) && !thread.undone.is_empty();
        match count_in(listed) {
            1.. if is_codexs => None,
            0 if is_required && !model.is_archived(chat) => {
                Some(format!("the list lacks the chat {chat}, whose thread is {id}"))
            }
            1.. if model.is_archived(chat) => {
                Some(format!("the list still has the chat {chat}, which is archived"))
            }
            2.. => Some(format!("the list has the chat {chat} more than once")),
            _ => None,
        }
    })?;
    Some(Violation::in_view(Rule::THR_3, message).with_symptom("list"))
}
