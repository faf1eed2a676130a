//! What the words of a plan ask of a script, beyond what their frames say.

use std::time::Duration;

use codex_projection::Body;
use codex_projection::fuzzing::{Plan, Word};

use super::{Event, Script, queue, recovery};
use crate::case::{Action, AppSection, Capability};

/// Less than an app's deadline, and more than half of it.
const PAUSE: Duration = Duration::from_millis(3500);

/// Adds what a written case would say in its `app` section.
pub(super) fn amend(app: &mut AppSection, plan: &Plan) {
    app.refuses_optional |= plan.has(Word::RefuseOptional);
    for (word, capability) in
        [(Word::Reload, Capability::Reload), (Word::Archive, Capability::Archive)]
    {
        if plan.has(word) {
            app.needs.0.push(capability);
        }
    }
    if plan.has(Word::StrayAsk) {
        app.needs.0.extend([Capability::Cards, Capability::Shared]);
    }
}

pub(super) fn fill(script: &mut Script, plan: &Plan) -> Result<(), String> {
    take_marks(script);
    // A loop of refused requests takes time to show.
    if plan.has(Word::RefuseOptional)
        && let Some(last) = script.steps.last_mut()
    {
        last.pause = PAUSE;
    }
    skip_reconnects(script, plan)
}

/// A look's mark says what else happens there.
fn take_marks(script: &mut Script) {
    let marks =
        (2..).zip(&script.recording.records).filter_map(|(line, record)| match &record.body {
            Body::Mark(mark) => Some((line, mark.clone())),
            _ => None,
        });
    for (line, mark) in Vec::from_iter(marks) {
        let Some(look) = script.steps.iter().position(|step| line <= step.until) else { continue };
        if mark["quiet"] == true {
            script.steps[look].pause = PAUSE;
        } else if mark["list"] == true {
            script.steps[look].lists = true;
            script.needs.insert(Capability::List);
        } else if let Some((chat, text)) =
            mark["queued"]["chat"].as_str().zip(mark["queued"]["text"].as_str())
        {
            // The plan may end before the prompt is due.
            queue::remove_send(script, text);
            queue::add(script, look, chat, text);
        }
    }
}

/// The script has a `reconnect` for each form of that word, in the same order.
fn skip_reconnects(script: &mut Script, plan: &Plan) -> Result<(), String> {
    let words = plan.steps.iter().map(|step| step.word);
    let mut words = words.filter(|word| word.base() == Word::Reconnect);
    let mut is_skipped = false;
    for index in 0..script.steps.len() {
        match script.steps[index].event {
            Some(Event::Action(Action::Reconnect)) => {
                is_skipped = words.next() == Some(Word::SkipReconnect);
            }
            Some(_) if is_skipped => {
                recovery::after_death(&mut script.steps[..=index])?;
                is_skipped = false;
            }
            _ => {}
        }
    }
    Ok(())
}
