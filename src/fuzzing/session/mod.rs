//! Sessions that no scenario wrote. A plan is a list of steps, which gives the frames, the expected
//! result, and a live scenario in which real codex must do the same.
//!
//! `draw` makes a plan, and `codex` plays it as a server would, on real frames from `templates`. `session_state`
//! keeps what happened and what the client was told, and `script` what real codex would have to be
//! told. None of them calls the reducer.

mod codex;
mod draw;
mod plan_step;
mod quirks;
mod script;
mod session_state;
mod templates;
mod texts;
mod word;

use std::borrow::Cow;
use std::collections::BTreeSet;

use arbitrary::{Arbitrary, Unstructured};
use serde_json::Value;

use self::codex::Codex;
pub use self::draw::Scope;
use self::plan_step::CHATS;
pub use self::plan_step::PlanStep;
use self::templates::Templates;
pub use self::word::{Origin, Theme, Word};
use super::{Check, invariants, marks, real_sessions::reduce_records};
use crate::{Record, Recording, corpus};

/// What happens in a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The version whose frames and quirks it has.
    pub codex: String,
    pub steps: Vec<PlanStep>,
}

/// What a plan comes to.
#[derive(Debug)]
pub struct Played {
    /// Our client's part, with a mark for each of `expects`.
    pub recording: Recording,
    /// As a scenario writes them.
    pub expects: Vec<Value>,
    /// The `transport`, `config`, `model` and `steps` of the live scenario, if every step can be staged.
    pub scenario: Value,
    /// Why no app can be held to it.
    pub unfair: Option<&'static str>,
}

impl Plan {
    const MAX_STEPS: usize = 500;

    /// Lets plans name a version that is not built in. `file` gives the files of its corpus.
    pub fn register_version(
        codex: &str,
        file: impl Fn(&str) -> Option<Cow<'static, [u8]>>,
    ) -> Result<(), String> {
        Templates::once(codex, file).map(drop)
    }

    /// Fails with the index of a step that is impossible at its point, if that is the cause, and why.
    pub fn play(&self) -> Result<Played, (Option<usize>, String)> {
        let Some(templates) = Templates::of(&self.codex) else {
            let known = Vec::from_iter(corpus::versions()).join(", ");
            return Err((
                None,
                format!("a plan's `codex` must be one of: {known}; or one from `corpus add`"),
            ));
        };
        if self.steps.len() > Self::MAX_STEPS {
            return Err((None, format!("a plan has at most {} steps", Self::MAX_STEPS)));
        }
        let played = Codex::through(templates, &self.steps).map(Codex::finish);
        played.map_err(|(at, why)| (Some(at), format!("`{}` cannot happen: {why}", self.steps[at])))
    }

    /// The plan of those of `steps` that are possible at their points.
    pub fn with(&self, steps: impl IntoIterator<Item = PlanStep>) -> Self {
        let mut plan = Self { codex: self.codex.clone(), steps: steps.into_iter().collect() };
        let Some(templates) = Templates::of(&self.codex) else { return plan };
        if plan.steps.iter().any(|step| step.after.is_some()) {
            // A cut changes the step before it, so each repair takes a fresh start.
            while let Err((at, _)) = Codex::through(templates, &plan.steps) {
                if plan.steps[at].after.take().is_none() {
                    plan.steps.remove(at);
                }
            }
        } else {
            let mut codex = Codex::new(templates);
            plan.steps.retain(|step| {
                let is_possible = codex.obstacle(*step).is_none();
                if is_possible {
                    codex.play(*step, None);
                }
                is_possible
            });
        }
        plan.name_chats();
        plan
    }

    /// Names the chats in the order of their first steps.
    fn name_chats(&mut self) {
        let mut order = Vec::new();
        for step in
            self.steps.iter_mut().filter(|step| step.word.has_thread() && step.thread < CHATS)
        {
            step.thread = order.iter().position(|chat| *chat == step.thread).unwrap_or_else(|| {
                order.push(step.thread);
                order.len() - 1
            });
        }
    }

    /// As much of it as real codex can be made to do.
    pub fn staged(&self) -> Self {
        self.with(self.steps.iter().filter_map(|step| {
            std::iter::successors(Some(*step), |step| step.plainer())
                .find(|step| step.origin() == Origin::Staged)
        }))
    }

    pub fn origin(&self) -> Origin {
        self.steps.iter().map(|step| step.origin()).max().unwrap_or(Origin::Staged)
    }

    pub fn has(&self, word: Word) -> bool {
        self.steps.iter().any(|step| step.word == word)
    }

    pub fn themes(&self) -> BTreeSet<Theme> {
        let mut themes: BTreeSet<_> = self.steps.iter().map(|step| step.word.theme()).collect();
        themes.remove(&Theme::Turns);
        if self.steps.iter().any(|step| (1..CHATS).contains(&step.thread)) {
            themes.insert(Theme::Chats);
        }
        themes
    }

    /// Its frames alone.
    pub(super) fn session(&self) -> Recording {
        let mut recording = self.recording().expect("a plan that was drawn can be played");
        recording.records.retain(|record| !matches!(record.body, crate::Body::Mark(_)));
        recording
    }
}

impl<'a> Arbitrary<'a> for Plan {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let codex = *bytes.choose(&Vec::from_iter(corpus::versions()))?;
        Self::draw(codex, &Scope::ALL, bytes).ok_or(arbitrary::Error::IncorrectFormat)
    }
}

#[cfg(test)]
impl proptest::arbitrary::Arbitrary for Plan {
    type Parameters = ();
    type Strategy = proptest::strategy::BoxedStrategy<Self>;

    fn arbitrary_with((): ()) -> Self::Strategy {
        use proptest::{collection::vec, prelude::*};
        let draw = |bytes: Vec<u8>| Unstructured::new(&bytes).arbitrary().unwrap();
        vec(any::<u8>(), Self::BYTES).prop_map(draw).boxed()
    }
}

impl Check for Plan {
    const MAX_BYTES: usize = Self::BYTES;

    /// On each version, with every theme but pauses.
    fn seeds() -> Vec<Vec<u8>> {
        let steps = (0..64u8).map(|at| at.wrapping_mul(167));
        let seed = |version| {
            // That theme would leave others out.
            let rolls =
                Theme::SHARES.iter().map(|(theme, _)| if *theme == Theme::Pauses { 99 } else { 0 });
            [version].into_iter().chain(rolls).chain(steps.clone()).collect()
        };
        (0..).take(corpus::versions().count()).map(seed).collect()
    }

    fn check(&self) {
        self.recording().iter().for_each(Self::recheck);
    }

    /// Its marks have what the client should show.
    fn recording(&self) -> Option<Recording> {
        Some(self.play().ok()?.recording)
    }

    fn recheck(recording: &Recording) {
        for (at, expected) in marks(recording).filter(|(_, mark)| mark["threads"].is_array()) {
            let projection = reduce_records(&recording.header, &recording.records[..at]);
            invariants::check(&projection);
            assert!(
                expected["isNovel"] == true || projection.degraded.is_empty(),
                "{:?}",
                projection.degraded
            );
            let shown = session_state::shown_by(&projection);
            for key in ["threads", "approvals"] {
                let shown = &shown[key];
                let expected = &expected[key];
                assert!(
                    shown == expected,
                    "the reducer shows\n{shown}\nand it should show\n{expected}"
                );
            }
        }
    }

    /// The expected result is that of the whole plan.
    fn can_spare(_: &Record<'_>) -> bool {
        false
    }
}
