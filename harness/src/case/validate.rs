//! Mistakes in a scenario that its syntax alone does not show.

use std::collections::BTreeSet;

use serde_saphyr::Spanned;

use super::app_section::MAX_PAUSE_MS;
use super::{
    Capability, Channel, Contract, FORMAT, File, ModelAction, Need, Step, line_of, synthetic,
};
use crate::protocol::{MAIN, RULES, Rule};

/// The line of the first mistake, and what it is.
pub(super) fn validate(file: &File, is_script: bool) -> Result<(), (u64, String)> {
    let steps = all_steps(file);
    if is_script && steps.is_empty() && file.from.is_none() {
        return Ok(());
    } else if !is_script && file.title.is_empty() {
        return Err((1, "missing field `title`".into()));
    } else if !is_script
        && file.check.is_none()
        && file.app.is_none()
        && file.plan.is_none()
        && !steps.iter().any(|step| matches!(step.value, Step::Expect(_)))
    {
        return Err((1, "it has no `expect` step and no `check`, so it cannot fail".into()));
    }
    if let Some(format) = file.format.as_ref().filter(|one| !(1..=FORMAT).contains(&one.value)) {
        return Err((line_of(format), format!("this release reads the formats 1 to {FORMAT}")));
    }
    source(file)?;
    for (line, need) in needs(file) {
        need.validate().map_err(|mistake| (line, mistake))?;
    }
    sections(file)?;

    let mut gates = BTreeSet::new();
    let mut threads = BTreeSet::from([MAIN]);
    for (lane, responses) in &file.model {
        threads.insert(lane);
        for action in responses.iter().flat_map(|response| &response.0) {
            gates.extend(match action {
                ModelAction::Gate(gate) => Some(gate.as_str()),
                ModelAction::Trickle(_) => Some(lane.as_str()),
                _ => None,
            });
        }
    }
    threads.extend(steps.iter().filter_map(|step| match &step.value {
        Step::Start(target) => Some(target.thread.as_str()),
        Step::Request(request) => request.name.as_deref(),
        _ => None,
    }));

    for step in steps {
        let gate = |name: &String| choose("gate", name, &gates);
        let thread = |name: &String| choose("thread", name, &threads);
        let checked = match &step.value {
            Step::Expect(expect) if expect.is_empty() => {
                Err("this `expect` describes nothing".into())
            }
            Step::Expect(expect) if expect.rule.0.is_empty() => {
                Err("this `expect` cites no rule".into())
            }
            Step::When(branch) if branch.codex.is_none() && branch.needs.is_empty() => {
                Err("a `when` has `needs`, which says what codex must have".into())
            }
            step if file.synthetic && !synthetic::allows(step) => Err(
                "a synthetic scenario has only `send`, `server`, `disconnect`, `stop` and `expect`"
                    .into(),
            ),
            Step::Wait(_) | Step::Expect(_) if file.recording.is_some() => Ok(()),
            _ if file.recording.is_some() => {
                Err("a scenario with a `recording` has only `wait` and `expect`".into())
            }
            _ if file.synthetic => Ok(()),
            Step::Server(_) => {
                Err("`server` needs `synthetic: true`; to add a frame, use `derive`".into())
            }
            Step::Disconnect if file.transport == Channel::Stdio => {
                Err("`disconnect` needs `transport: ws` or `transport: unix`".into())
            }
            Step::Wait(pattern) if pattern.method.is_some() == pattern.reply_to.is_some() => {
                Err("`wait` needs one of `method` and `reply_to`".into())
            }
            Step::Reach(name) | Step::Release(name) => gate(name),
            Step::Interleave(names) => names.iter().try_for_each(gate),
            Step::Wait(pattern) => thread(&pattern.thread),
            Step::Turn(input) | Step::Steer(input) => thread(&input.thread),
            Step::Answer(answer) => thread(&answer.thread),
            Step::Expect(expect) => expect.thread.iter().try_for_each(thread),
            Step::Interrupt(target)
            | Step::Compact(target)
            | Step::Resume(target)
            | Step::Read(target)
            | Step::Redrive(target) => thread(&target.thread),
            _ => Ok(()),
        };
        checked.map_err(|mistake| (line_of(step), mistake))?;
    }
    Ok(())
}

fn sections(file: &File) -> Result<(), (u64, String)> {
    if let Some(section) = &file.check {
        let placed = |mistake| (line_of(section), format!("a `check` {mistake}"));
        let check = &section.value;
        cites_musts(&check.rule.0).map_err(placed)?;
        has_capabilities_of(Contract::OneTurn, check.needs.as_slice()).map_err(placed)?;
    }
    if let Some(section) = &file.app {
        let placed = |mistake| (line_of(section), format!("an `app` {mistake}"));
        let app = &section.value;
        if !app.rule.is_empty() {
            cites_musts(&app.rule.0).map_err(placed)?;
        }
        has_capabilities_of(Contract::App, &app.needs.0).map_err(placed)?;
        if app.pause > MAX_PAUSE_MS {
            return Err((line_of(section), format!("a `pause` is at most {MAX_PAUSE_MS} ms")));
        }
    }
    Ok(())
}

fn cites_musts(rules: &[Rule]) -> Result<(), String> {
    if !rules.is_empty() && rules.iter().all(|rule| rule.is_must) {
        return Ok(());
    }
    let musts = Vec::from_iter(RULES.iter().filter(|rule| rule.is_must).map(|rule| rule.id));
    Err(format!("cites a rule of your own, or those that bind every client: {}", musts.join(", ")))
}

fn has_capabilities_of(contract: Contract, needs: &[Capability]) -> Result<(), String> {
    match needs.iter().find(|need| !contract.capabilities().contains(need)) {
        Some(need) => {
            Err(format!("cannot need `{need}`; choose from: {}", contract.capability_words()))
        }
        None => Ok(()),
    }
}

/// Each need that the file names, and its line.
pub(super) fn needs(file: &File) -> Vec<(u64, &Need)> {
    let of_steps = all_steps(file).into_iter().filter_map(|step| match &step.value {
        Step::When(branch) => Some((line_of(step), &branch.needs)),
        _ => None,
    });
    let lists = file.needs.iter().map(|needs| (line_of(needs), &needs.value)).chain(of_steps);
    lists.flat_map(|(line, needs)| needs.0.iter().map(move |need| (line, need))).collect()
}

/// A scenario's frames come from one place.
fn source(file: &File) -> Result<(), (u64, String)> {
    let is_scripted = file.synthetic || !file.model.is_empty();
    if let Some(plan) = &file.plan {
        let has_more = is_scripted
            || file.from.is_some()
            || file.recording.is_some()
            || !file.steps.is_empty();
        let mistake = "`plan` takes the place of `model`, `steps`, `from` and `recording`";
        return if has_more { Err((line_of(plan), mistake.into())) } else { Ok(()) };
    }
    match (&file.from, &file.recording) {
        (Some(from), recording) if is_scripted || recording.is_some() || !file.steps.is_empty() => {
            Err((
                line_of(from),
                "`from` takes the place of `model`, `steps` and `recording`".into(),
            ))
        }
        (None, Some(recording)) if is_scripted => {
            Err((line_of(recording), "`recording` takes the place of `model`".into()))
        }
        (None, None) if file.steps.is_empty() => {
            Err((1, "the scenario needs `steps`, `from`, `recording` or `plan`".into()))
        }
        _ => Ok(()),
    }
}

/// Those of every branch too.
pub(super) fn all_steps(file: &File) -> Vec<&Spanned<Step>> {
    fn with_branches(step: &Spanned<Step>) -> Vec<&Spanned<Step>> {
        let Step::When(branch) = &step.value else { return vec![step] };
        let inner = branch.steps.iter().chain(&branch.otherwise).flat_map(with_branches);
        [step].into_iter().chain(inner).collect()
    }
    file.steps.iter().flat_map(with_branches).collect()
}

fn choose(what: &str, name: &str, choices: &BTreeSet<&str>) -> Result<(), String> {
    if choices.contains(name) {
        return Ok(());
    }
    let choices = choices.iter().copied().collect::<Vec<_>>().join(", ");
    Err(format!(
        "unknown {what} `{name}`; this scenario has: {}",
        if choices.is_empty() { "none" } else { &choices }
    ))
}
