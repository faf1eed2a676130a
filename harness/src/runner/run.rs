//! The jobs of `run`: each scenario on each version, for the reference reducer.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use semver::Version;

use super::{BackendKind, CaseResult, Job, Report, Runner, Subject};
use crate::case;
use crate::case::corpus::{Corpus, DEFAULT_FOLDER};
use crate::case::{Behaviour, Need, Scenario, need};
use crate::codex::{Codex, version};
use crate::platform::terminal::quoted;
use crate::platform::{table, terminal};
use crate::server::{BackendChoice, RealCodex};

#[derive(clap::Args)]
pub struct RunArgs {
    /// A scenario's name, a topic, a YAML file or a folder of them [default: all built in]
    #[arg(value_name = "NAME|PATH")]
    scenarios: Vec<String>,
    /// Offline, use only this version's corpus. Live, run this version, which is installed if need be
    #[arg(long, value_name = "VERSION")]
    codex_version: Option<String>,
    /// The corpus to read or to save to [default: the built-in one; ./corpora for --save and for
    /// scenario files that it has a recording of]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Run against real codex
    #[arg(long)]
    live: bool,
    /// The codex binary [default: `codex` on PATH]
    #[arg(long, value_name = "PATH", requires = "live", conflicts_with = "codex_version")]
    codex: Option<PathBuf>,
    /// Write the recordings to the corpus, if every one could be made
    #[arg(long, requires = "live")]
    save: bool,
    /// How many scenarios run at once [default: twice the number of cores, up to 16]
    #[arg(short, long, value_name = "N", requires = "live")]
    jobs: Option<NonZeroUsize>,
    /// How long each wait may take
    #[arg(long, value_name = "SECONDS", default_value_t = 30, requires = "live")]
    timeout: u32,
}

impl RunArgs {
    pub fn list(&self) -> Result<String> {
        let row = |one: Scenario| [one.name.clone(), one.label().to_string(), one.title().into()];
        Ok(table::of_rows(case::select(&self.scenarios)?.into_iter().map(row)))
    }

    pub fn run(&self) -> Result<Report> {
        let scenarios: Vec<_> = case::select(&self.scenarios)?.into_iter().map(Arc::new).collect();
        for scenario in &scenarios {
            scenario.refuse_other_version(self.codex_version.as_deref())?;
        }
        let path = self.corpus.clone().unwrap_or(DEFAULT_FOLDER.into());
        let folder = Corpus::Folder(path.clone());
        let is_usable = self.live || self.corpus.is_none() || !folder.versions().is_empty();
        ensure!(is_usable, "{} holds no corpus", path.display());
        let mut real_codex = None;
        if self.live {
            real_codex = Some(self.real_codex()?);
        } else if let Some(folder) = &self.corpus {
            need::learn_from(folder)?;
        }

        Ok(Report::of("run", |report| {
            let runner = Runner::new(Subject::Reference, self.jobs, if self.live { 2 } else { 1 })?;
            if let Some(real_codex) = &mut real_codex {
                report.backend = Some(BackendKind::Codex);
                runner.wait(real_codex.inquire(questions(&scenarios, self.save)))?;
            }
            let jobs = self.jobs(&scenarios, &folder, real_codex.as_ref(), report)?;
            runner.run(report, jobs)?;
            match &real_codex {
                Some(real_codex) if self.save => save(real_codex, &path),
                _ => Ok(()),
            }
        }))
    }

    /// The report gets a note on each scenario that is left out.
    fn jobs<'a>(
        &self,
        scenarios: &[Arc<Scenario>],
        folder: &'a Corpus,
        real_codex: Option<&'a RealCodex>,
        report: &mut Report,
    ) -> Result<Vec<Job<'a>>> {
        let mut jobs = Vec::new();
        for scenario in scenarios {
            let (backend, versions) = self.backend(scenario, folder, real_codex);
            let mut notes = unheard_of(scenario, &versions);
            let (fit, unfit): (Vec<_>, _) =
                versions.into_iter().partition(|codex| scenario.applies_to(codex));
            if fit.is_empty() && (self.live || !scenario.is_embedded) {
                notes.extend(unfit.last().and_then(|codex| left_out(scenario, codex)));
            }
            notes.into_iter().for_each(|note| report.add_note(note));
            let job = |codex| job(scenario, codex, backend, self.corpus.as_deref());
            jobs.extend(fit.into_iter().map(job));
        }
        if jobs.is_empty() {
            let mut lines = vec![self.why_none(real_codex.map(|real| &real.codex.version))];
            lines.extend(report.note.clone());
            bail!(lines.join("\n"));
        }
        Ok(jobs)
    }

    fn why_none(&self, live: Option<&Version>) -> String {
        let asked = self.codex_version.as_deref();
        match (live, version::version(asked)) {
            (Some(codex), _) => format!("none of these applies to codex {codex}"),
            (None, Err(error)) => error.to_string(),
            (None, Ok(_)) => "no corpus has a version that fits".into(),
        }
    }

    fn real_codex(&self) -> Result<RealCodex> {
        let codex = match &self.codex_version {
            Some(version) => Codex::stored(version)?,
            None => {
                Codex::at(self.codex.as_deref().unwrap_or(Path::new("codex"))).map_err(|error| {
                    anyhow!(
                        "{error:#}; pass --codex PATH, or --codex-version VERSION to install one"
                    )
                })?
            }
        };
        Ok(RealCodex::new(codex, Duration::from_secs(self.timeout.into())))
    }

    /// Where a scenario runs, and on which versions.
    fn backend<'a>(
        &self,
        scenario: &Scenario,
        folder: &'a Corpus,
        real_codex: Option<&'a RealCodex>,
    ) -> (BackendChoice<'a>, Vec<Version>) {
        let mut saved = folder.versions();
        saved.retain(|codex| {
            !scenario.is_embedded && !matches!(folder.live(codex, &scenario.name), Ok(None))
        });
        let (corpus, mut versions) = match (scenario.own_version(), real_codex, &self.corpus) {
            (Some(own), ..) => return (BackendChoice::Recorded(None), vec![own]),
            (_, Some(real_codex), _) => {
                return (BackendChoice::Live(real_codex), vec![real_codex.codex.version.clone()]);
            }
            _ if !saved.is_empty() => (folder, saved),
            (.., Some(_)) => (folder, folder.versions()),
            _ if self.codex_version.is_some() => (&Corpus::Embedded, version::all()),
            _ => (&Corpus::Embedded, Corpus::Embedded.versions()),
        };
        versions.retain(|codex| {
            self.codex_version.as_ref().is_none_or(|wanted| codex.to_string() == *wanted)
        });
        (BackendChoice::Recorded(Some(corpus)), versions)
    }
}

impl Runner {
    /// Runs the jobs of `run`, and puts their results in `report`.
    pub(super) fn run(&self, report: &mut Report, jobs: Vec<Job<'_>>) -> Result<()> {
        report.cases =
            jobs.iter().map(|job| CaseResult::waiting(&job.scenario, &job.codex)).collect();
        report.versions = version::sorted(report.cases.iter().map(|case| &case.codex));
        report.versions.dedup();
        // A scenario that starts from another would only wait for that one.
        let mut jobs: Vec<_> = jobs.into_iter().enumerate().collect();
        jobs.sort_by_key(|(_, job)| job.scenario.file.from.is_some());
        self.fill(report, jobs)
    }
}

/// What must be known of a codex to run `scenarios`. A corpus of built-in ones has every behaviour besides.
pub(super) fn questions(scenarios: &[Arc<Scenario>], is_for_corpus: bool) -> BTreeSet<Need> {
    let mut needs = BTreeSet::from_iter(scenarios.iter().flat_map(|scenario| scenario.questions()));
    if is_for_corpus && scenarios.iter().any(|scenario| scenario.is_embedded) {
        needs.extend(Behaviour::all().keys().cloned().map(Need::Behaviour));
    }
    needs
}

/// A line for a scenario that does not apply.
pub(super) fn left_out(scenario: &Scenario, codex: &Version) -> Option<String> {
    Some(format!("left out {}, since {}", scenario.name, scenario.why_not_for(codex)?))
}

/// A warning for each method or field that it asks about, and that neither `versions` nor any corpus has.
/// It is no error, since a later codex may have it.
fn unheard_of(scenario: &Scenario, versions: &[Version]) -> Vec<String> {
    let mut needs = scenario.questions();
    needs.retain(|need| !scenario.is_embedded && !matches!(need, Need::Behaviour(_)));
    needs.retain(|need| !version::all().iter().chain(versions).any(|codex| need.is_met(codex)));
    let warning = |need| {
        format!(
            "warning: {} names {need}, which no known codex has; is it misspelt?",
            scenario.name
        )
    };
    needs.iter().map(warning).collect()
}

pub(super) fn job<'a>(
    scenario: &Arc<Scenario>,
    codex: Version,
    backend: BackendChoice<'a>,
    corpus: Option<&Path>,
) -> Job<'a> {
    let quote = |path: &Path| quoted(&path.to_string_lossy());
    let flags = match (backend, corpus) {
        (BackendChoice::Live(real_codex), _) => {
            format!("--live --codex {}", quote(&real_codex.codex.path))
        }
        (_, Some(corpus)) => format!("--codex-version {codex} --corpus {}", quote(corpus)),
        (_, None) => format!("--codex-version {codex}"),
    };
    let repeat = format!("codex-conform run {flags} {}", quoted(scenario.selector()));
    Job::new(scenario.clone(), codex, backend, repeat)
}

fn save(real_codex: &RealCodex, folder: &Path) -> Result<()> {
    if !real_codex.has_recorded_all() {
        terminal::note("nothing was saved, because not every scenario could be recorded");
        return Ok(());
    }
    let changed = real_codex.save(folder)?;
    terminal::note(format!(
        "saved to {}; recordings that differ in more than their times: {changed}",
        folder.join(real_codex.codex.version.to_string()).display()
    ));
    Ok(())
}
