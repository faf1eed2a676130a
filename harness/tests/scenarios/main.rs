//! One test for each scenario on each version of codex, and the checks that span the corpus.

mod metamorphic;
mod wrong;

use std::sync::Arc;

use codex_conform::internal::{Corpus, Label, Scenario, embedded, judge, reference, transcript};
use codex_projection::{Recording, surface::PINNED_VERSION};
use libtest_mimic::{Arguments, Failed, Trial};
use semver::Version;

struct CheckSection {
    scenario: Arc<Scenario>,
    codex: Version,
}

impl CheckSection {
    /// Whether it has a recording of its own.
    fn is_recorded(&self) -> bool {
        self.scenario.source().is_some_and(|source| source.name == self.scenario.name)
    }

    fn recording(&self) -> Result<Recording, Failed> {
        Ok(corpus().recording(&self.codex, &self.scenario)?)
    }

    fn judge(&self) -> Result<(), Failed> {
        let failures = judge(&self.scenario, &self.codex, &self.recording()?, &reference);
        let Some(failure) = failures.first() else { return Ok(()) };
        // For `just mutants`, where one failure is all that is wanted of hundreds of runs.
        if std::env::var_os("FAIL_FAST").is_some() {
            eprintln!("{failure}");
            std::process::exit(1);
        }
        Err(failure.into())
    }

    fn compare_transcript(&self) -> Result<(), Failed> {
        let transcript = transcript(&self.recording()?);
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(format!("transcripts/{}", self.codex));
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(self.scenario.name.as_str(), transcript));
        Ok(())
    }
}

/// `CORPUS=DIR` holds other recordings of the scenarios to the same transcripts.
fn corpus() -> Corpus {
    std::env::var_os("CORPUS").map_or(Corpus::Embedded, |folder| Corpus::Folder(folder.into()))
}

fn main() {
    let scenarios: Vec<_> = embedded().unwrap().into_iter().map(Arc::new).collect();
    let mut cases = Vec::new();
    for codex in corpus().versions() {
        let is_pinned = codex.to_string() == PINNED_VERSION;
        let applies = |scenario: &&Arc<Scenario>| {
            scenario.applies_to(&codex) && (is_pinned || scenario.label() != Label::Synthetic)
        };
        let case = |scenario: &Arc<Scenario>| {
            Arc::new(CheckSection { scenario: scenario.clone(), codex: codex.clone() })
        };
        cases.extend(scenarios.iter().filter(applies).map(case));
    }
    assert!(!cases.is_empty(), "there is no scenario, or no corpus");

    let mut trials = Vec::new();
    for case in &cases {
        let (name, judged, compared) =
            (format!("{}::{}", case.codex, case.scenario.name), case.clone(), case.clone());
        trials.push(Trial::test(format!("scenario::{name}"), move || judged.judge()));
        if case.is_recorded() {
            trials.push(Trial::test(format!("transcript::{name}"), move || {
                compared.compare_transcript()
            }));
        }
    }
    trials.extend(wrong::trials(&cases));
    trials.extend(metamorphic::trials(&cases));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
