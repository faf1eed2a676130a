//! What the words of a plan ask of a script, beyond what their frames say.

use std::time::Duration;

use codex_projection::Body;
use codex_projection::fuzzing::{Plan, Word};

use super::{Event, Script, recovery};
use crate::case::{Action, AppSection, Capability};

/// Less than an app's deadline, and more than half of it.
const PAUSE: Duration = Duration::from_millis(3500);

/// Adds what a written case would say in its `app` section.
pub(super) fn amend(app: &mut AppSection, plan: &Plan) {
    app.refuses_optional |= plan.has(Word::RefuseOptional);
    if plan.has(Word::StrayAsk) {
        app.needs.0.extend([Capability::Cards, Capability::Shared]);
    }
}

pub(super) fn fill(script: &mut Script, plan: &Plan) -> Result<(), String> {
    add_pauses(script);
    // A loop of refused requests takes time to show.
    if plan.has(Word::RefuseOptional)
        && let Some(last) = script.steps.last_mut()
    {
        last.pause = PAUSE;
    }
    skip_reconnects(script, plan)
}

fn add_pauses(script: &mut Script) {
    for (line, record) in (2..).zip(&script.recording.records) {
        if matches!(&record.body, Body::Mark(mark) if mark["quiet"] == true)
            && let Some(step) = script.steps.iter_mut().find(|step| line <= step.until)
        {
            step.pause = PAUSE;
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
