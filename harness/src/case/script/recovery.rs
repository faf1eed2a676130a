//! The steps in which a prompt meets a server that has failed, so that the app may not get it through.

use super::{ANY_PROMPT, Event, Manner, Script, ScriptStep};
use crate::case::{Action, AppSection, Capability, SendsAgain};
use crate::protocol::MAIN;

/// Fails with the reason why the steps do not fit the section.
pub(super) fn fill(script: &mut Script, app: &AppSection) -> Result<(), String> {
    script.refuses_optional = app.refuses_optional;
    if script.is_silent {
        add_prompt_after_load(script);
    }
    if (app.refuses_optional || script.exit_at_start.is_some())
        && let Some(first) = script.steps.first_mut()
        && matches!(first.event, Some(Event::Action(Action::Send { .. })))
    {
        first.manner = Manner::MayFail;
    }
    match app.sends_again {
        Some(SendsAgain::AfterDeath) => after_death(&mut script.steps),
        Some(SendsAgain::AfterDeadline) => after_deadline(script),
        None => Ok(()),
    }
}

/// An app may put off a resume until its user sends something, and is idle until then.
fn add_prompt_after_load(script: &mut Script) {
    let chat = match script.actions.last() {
        Some(Action::Open { chat, .. }) => chat.clone(),
        Some(Action::Reconnect) => script.chats.first().map_or(MAIN, |chat| &chat.name).into(),
        _ => return,
    };
    let send = Action::Send { chat, text: ANY_PROMPT.into() };
    script.actions.push(send.clone());
    let until = script.steps.last().map_or(0, |step| step.until);
    let event = Some(Event::Action(send));
    script.steps.push(ScriptStep {
        event,
        until,
        manner: Manner::MayFail,
        ..ScriptStep::default()
    });
}

pub(super) fn after_death(steps: &mut [ScriptStep]) -> Result<(), String> {
    const MISTAKE: &str = "`after_death` needs a `restart`, a `resume` and then the last prompt";
    let mut steps = steps.iter_mut().rev().skip_while(|step| !has_prompt(step));
    steps.next().ok_or(MISTAKE)?.manner = Manner::AfterDeath;
    for step in steps {
        step.manner = Manner::Withheld;
        match step.event {
            None => {}
            Some(Event::Action(Action::Reconnect)) => return Ok(()),
            Some(_) => break,
        }
    }
    Err(MISTAKE.into())
}

fn after_deadline(script: &mut Script) -> Result<(), String> {
    const MISTAKE: &str = "`after_deadline` needs a last prompt that comes during a turn";
    let step = script.steps.iter_mut().rfind(|step| has_prompt(step)).ok_or(MISTAKE)?;
    let Some(Event::Action(Action::Steer { chat, text })) = step.event.take() else {
        return Err(MISTAKE.into());
    };
    step.event = Some(Event::Action(Action::Send { chat, text }));
    step.manner = Manner::AfterDeadline;
    let is_steer =
        |step: &ScriptStep| matches!(step.event, Some(Event::Action(Action::Steer { .. })));
    if !script.steps.iter().any(is_steer) {
        script.needs.remove(&Capability::Steer);
    }
    script.needs.insert(Capability::Deadline);
    Ok(())
}

fn has_prompt(step: &ScriptStep) -> bool {
    matches!(&step.event, Some(Event::Action(action)) if action.text().is_some())
}
