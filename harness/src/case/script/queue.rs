//! Prompts that the user queues during an earlier turn.
//!
//! The recorded client sends such a prompt once that turn has ended. An app may hold it as long, or
//! give it to codex's own queue, which starts the same turn at the same point.

use super::{Event, Script, ScriptStep};
use crate::case::{Action, Capability};
use crate::platform::terminal::shorten;

/// Fails with the reason why the steps do not fit `queued`.
pub(super) fn fill(script: &mut Script, queued: &[String]) -> Result<(), String> {
    for text in queued {
        let quoted = shorten(text, 80);
        let (before, chat) = remove_send(script, text)
            .ok_or_else(|| format!("`queued` has {quoted:?}, which starts no later turn"))?;
        let look = script.steps[..before].iter().rposition(|step| !step.expects.is_empty());
        let look = look.ok_or_else(|| format!("no turn before {quoted:?} has an `expect`"))?;
        add(script, look, &chat, text);
    }
    Ok(())
}

/// Has the turn of a prompt follow by itself. Returns the index of the step that it is then in, and its chat.
pub(super) fn remove_send(script: &mut Script, prompt: &str) -> Option<(usize, String)> {
    let (index, chat) =
        script.steps.iter().enumerate().skip(1).find_map(|(index, step)| match &step.event {
            Some(Event::Action(Action::Send { chat, text })) if text == prompt => {
                Some((index, chat.clone()))
            }
            _ => None,
        })?;
    let sending = script.steps.remove(index);
    let before = &mut script.steps[index - 1];
    before.until = sending.until;
    before.expects = sending.expects;
    before.others.extend(sending.others);
    Some((index - 1, chat))
}

/// Has a prompt queued after the checkpoint of the step `look`, behind any others.
pub(super) fn add(script: &mut Script, look: usize, chat: &str, text: &str) {
    let is_queued = |step: &&ScriptStep| step.event.is_some() && step.needs_no_user();
    let place = look + 1 + script.steps[look + 1..].iter().take_while(is_queued).count();
    let event = Some(Event::Action(Action::Queue { chat: chat.into(), text: text.into() }));
    let until = script.steps[look].until;
    script.steps.insert(place, ScriptStep { event, until, ..ScriptStep::default() });
    script.needs.insert(Capability::Queue);
}
