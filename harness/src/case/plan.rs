//! A scenario's `plan` section: a generated session, as `fuzz` saves it.

use anyhow::{Result, anyhow};
use codex_projection::fuzzing::{Origin, Plan, PlanStep, Played, Word};
use serde::Deserialize;
use serde_json::json;
use serde_saphyr::Spanned;

use super::releases::RESULT_EDITS;
use super::{Scenario, Step, Transform, line_of};
use crate::codex::store;
use crate::protocol::Rule;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanSection {
    codex: String,
    steps: Vec<Spanned<PlanStep>>,
}

/// A plan, and what it comes to.
#[derive(Debug)]
pub struct Generated {
    pub plan: Plan,
    pub played: Played,
}

/// The line of a mistake, and what it is.
type Mistake = (u64, String);

impl Generated {
    /// With the `expect` steps of its looks.
    pub(super) fn of(
        section: &Spanned<PlanSection>,
    ) -> Result<(Self, Vec<Spanned<Step>>), Mistake> {
        let PlanSection { codex, steps } = &section.value;
        register_version(codex).map_err(|why| (line_of(section), why))?;
        let plan =
            Plan { codex: codex.clone(), steps: steps.iter().map(|step| step.value).collect() };
        let line = |at: Option<usize>| at.map_or(line_of(section), |at| line_of(&steps[at]));
        let mut played = plan.play().map_err(|(at, why)| (line(at), why))?;
        for edit in result_edits(&plan) {
            // It fails if the session has no such result, as one with no resume does.
            let _ = edit.apply(&mut played.recording);
        }
        let step = |expect| {
            let step = Step::deserialize(json!({ "expect": expect }));
            Ok(Spanned::new(step?, section.referenced, section.defined))
        };
        let expects = played.expects.iter().map(step).collect::<serde_json::Result<_>>();
        Ok((Self { plan, played }, expects.map_err(|error| (line(None), error.to_string()))?))
    }

    pub fn outline(&self) -> String {
        outline(&self.plan)
    }

    pub fn closes_the_app(&self) -> bool {
        self.plan.has(Word::Close)
    }

    pub fn ends_in_silence(&self) -> bool {
        self.plan.steps.last().is_some_and(|step| step.word.is_silence())
    }

    /// Whether its last step is one at which right apps differ: in sending input again, or in stopping children.
    pub fn may_fork_at_its_end(&self) -> bool {
        let last = self.plan.steps.last().map(|step| step.word);
        last.is_some_and(|word| word.resends() || word.base() == Word::Stop)
    }

    /// The text of the live scenario in which real codex must do the same.
    pub fn live_scenario(&self) -> Result<String> {
        let mut file = json!({ "title": format!("Real codex does this: {}", outline(&self.plan)) });
        for key in ["transport", "config", "model", "steps"] {
            file[key] = self.played.scenario[key].clone();
        }
        Ok(format!("{file:#}\n"))
    }
}

impl Scenario {
    /// The text of a file with this plan, and with the rule that an app has broken on it.
    pub(crate) fn text_of_plan(plan: &Plan, rule: Option<Rule>) -> String {
        let steps = plan.steps.iter().map(|step| match step.origin() {
            Origin::Staged => format!("    - {step}\n"),
            origin => format!("    - {step}  # {}\n", likelihood(origin)),
        });
        let app = rule.map(|rule| format!("app:\n  rule: {}\n", rule.id)).unwrap_or_default();
        let title = json!(format!("{} ({})", outline(plan), likelihood(plan.origin())));
        let steps =
            if plan.steps.is_empty() { "    []\n".into() } else { steps.collect::<String>() };
        format!("title: {title}\nplan:\n  codex: {}\n  steps:\n{steps}{app}", plan.codex)
    }

    pub(crate) fn generated(&self) -> Result<&Generated> {
        self.generated.as_deref().ok_or_else(|| anyhow!("{} has no `plan`", self.path))
    }
}

/// Lets plans name `codex`, if it is an added version.
pub fn register_version(codex: &str) -> Result<(), String> {
    if store::is_added(codex) {
        Plan::register_version(codex, |name| store::file(codex, name))
    } else {
        Ok(())
    }
}

/// The changes that give a session the results of another release, if its plan asks for that.
pub(super) fn result_edits(plan: &Plan) -> impl Iterator<Item = &'static Transform> {
    let is_asked_for =
        |is_older| plan.has(if is_older { Word::OlderResults } else { Word::NewerResults });
    RESULT_EDITS.iter().filter(move |edit| is_asked_for(edit.is_older)).map(|edit| &edit.transform)
}

fn outline(plan: &Plan) -> String {
    Vec::from_iter(plan.steps.iter().map(PlanStep::to_string)).join(", ")
}

fn likelihood(origin: Origin) -> &'static str {
    match origin {
        Origin::Staged => "real codex does this",
        Origin::Chance => "today's codex could do this",
        Origin::Older => "an older codex did this",
        Origin::Newer => "a newer codex could do this",
    }
}
