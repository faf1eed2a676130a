//! The jobs of `corpus add`: every scenario on a codex that is not built in, kept in the store.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::run::{job, left_out, questions};
use super::{BackendKind, Job, Report, Runner, Subject};
use crate::case;
use crate::case::Scenario;
use crate::codex::schema::Schema;
use crate::codex::store::{MANIFEST, Manifest};
use crate::codex::{Codex, StoreDraft, store, survey};
use crate::platform::{files, terminal};
use crate::server::live::Reach;
use crate::server::{BackendChoice, RealCodex, live};

#[derive(clap::Args)]
pub struct AddArgs {
    /// A version, a tag such as `latest`, or the path of a codex binary
    #[arg(value_name = "VERSION|latest|PATH")]
    wanted: String,
    /// How many scenarios run at once [default: twice the number of cores, up to 16]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How long each wait may take
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    timeout: u32,
}

impl AddArgs {
    pub fn run(&self) -> Report {
        Report::of("add", |report| {
            let runner = Runner::new(Subject::Reference, self.jobs, 2)?;
            let added = self.add(&runner, report);
            // Ctrl-C also ends npm and codex, whose failures are then no news.
            added.or_else(|error| runner.check_signal().and(Err(error)))
        })
    }

    fn add(&self, runner: &Runner, report: &mut Report) -> Result<()> {
        let path = Path::new(&self.wanted);
        let is_path = path.components().count() > 1 || path.is_file() || self.wanted == "codex";
        // A bare name would be looked up on the PATH.
        let path = if path.is_file() { &Path::new(".").join(path) } else { path };
        ensure!(path.components().count() < 2 || path.is_file(), "{} is no file", path.display());
        let given = if is_path { Some(Codex::at(path)?) } else { None };
        let version = match &given {
            Some(codex) => codex.version.clone(),
            None => Codex::resolve(&self.wanted)?,
        };
        report.versions = vec![version.clone()];
        report.backend = Some(BackendKind::Codex);
        let name = version.to_string();
        if store::is_built_in(&name) {
            report.note = Some(format!("codex {version} is built in, so there is nothing to add"));
            return Ok(());
        }
        let draft = StoreDraft::new()?;
        let codex = given.map_or_else(|| Codex::stored(&name), Ok)?;
        let folder = draft.corpora().join(&name);
        runner.check_signal()?;

        terminal::note(format!("exporting the schema of codex {version}"));
        let schema = Schema::export(&codex)?;
        schema.vendor(&folder)?;
        let mut real_codex = RealCodex::new(codex, Duration::from_secs(self.timeout.into()));
        let manifest = self.record(runner, &mut real_codex, is_path, report)?;
        real_codex.save(&draft.corpora())?;

        terminal::note("asking what it accepts and refuses");
        let surveyed = async { Ok(live::survey(&real_codex.codex, &schema, Reach::Vetted).await) };
        match runner.wait(surveyed)? {
            Ok(text) => files::write(&folder.join(survey::FILE), text.as_bytes())?,
            Err(error) => terminal::note(format!(
                "warning: that failed, so a replay will refuse only what every built-in version does: {error:#}"
            )),
        }
        files::write(
            &folder.join(MANIFEST),
            format!("{:#}\n", serde_json::json!(manifest)).as_bytes(),
        )?;
        runner.check_signal()?;
        draft.commit(&version)?;

        let aside = match manifest.set_aside.len() {
            0 => String::new(),
            count => format!("; `check` skips the {count} that failed"),
        };
        let place = store::folder(&name)?;
        report.add_note(format!("added codex {version} in {}{aside}", place.display()));
        Ok(())
    }

    fn record(
        &self,
        runner: &Runner,
        real_codex: &mut RealCodex,
        is_path: bool,
        report: &mut Report,
    ) -> Result<Manifest> {
        let version = real_codex.codex.version.clone();
        let plain = case::built_in("plain-turn")?;
        let tried = runner.wait(async {
            Ok(BackendChoice::Live(real_codex).recording(&plain, &version).await)
        })?;
        tried.map_err(|error| {
            error.context(format!("codex {version} gets through no plain turn"))
        })?;

        terminal::note("probing its behaviours, and recording the scenarios");
        let mut scenarios = Vec::from_iter(case::embedded()?.into_iter().map(Arc::new));
        scenarios.retain(|scenario| scenario.source().is_some());
        runner.wait(real_codex.inquire(questions(&scenarios, true)))?;
        let unfit = scenarios.iter().filter_map(|scenario| left_out(scenario, &version));
        report.note = unfit.reduce(|lines, line| format!("{lines}\n{line}"));
        scenarios.retain(|scenario| scenario.applies_to(&version));
        let job = |scenario: &Arc<Scenario>| {
            let job = job(scenario, version.clone(), BackendChoice::Live(real_codex), None);
            let repeat =
                format!("codex-conform run --live --codex-version {version} {}", scenario.name);
            if is_path { job } else { Job { repeat, ..job } }
        };
        runner.run(report, scenarios.iter().map(job).collect())?;
        // A busy machine can make a wait time out, and that would cost a case for good.
        if !real_codex.has_recorded_all() {
            terminal::note("trying again what could not be recorded");
            real_codex.forget_failures();
            let failed = (0..scenarios.len()).filter(|at| report.cases[*at].is_surprise());
            let jobs = failed.map(|at| (at, job(&scenarios[at]))).collect();
            runner.fill(report, jobs)?;
        }

        let sources = scenarios.iter().filter_map(|scenario| scenario.source());
        let failed = report.cases.iter().filter(|case| case.is_surprise());
        Ok(Manifest {
            scenarios: sources.map(|source| (source.name.clone(), source.hash().into())).collect(),
            set_aside: failed
                .map(|case| (case.name.clone(), case.outcome.detail.clone()))
                .collect(),
        })
    }
}
