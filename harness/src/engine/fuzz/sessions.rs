//! The two hunts for generated sessions: in an app, and in the generator itself.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use codex_projection::fuzzing::{Move, Origin, Plan, Word};
use semver::Version;

use super::FuzzPlan;
use super::hunt::{Bag, Hunt};
use crate::engine::failures::FailureFolder;
use crate::engine::{CaseResult, Engine, Expired, Job, Report};
use crate::platform::terminal::{self, quoted};
use crate::protocol::{Codex, version};
use crate::scenario::{self, Ability, Scenario};
use crate::server::{Studio, Venue};
use crate::subject::{App, Candidate, Ruling, Verdict};

const LEAST_HASTE: Duration = Duration::from_millis(700);

/// Codex itself waits for up to 3.2 s before a retry.
const LIVE_HASTE: Duration = Duration::from_secs(5);

impl FuzzPlan {
    pub(super) fn hunt_in_app(
        &self,
        seed: u64,
        failures: &FailureFolder,
        report: &mut Report,
    ) -> Result<()> {
        let engine = self.trial.engine(|program| Candidate::App(App::new(program)))?;
        let deadline = self.time().map(|time| Instant::now() + time);
        let files = if self.cases.is_empty() { Vec::new() } else { scenario::select(&self.cases)? };
        for file in &files {
            file.generated()?;
            file.refuse_other_version(self.trial.codex_version.as_deref())?;
        }
        report.codex = version::version(self.trial.codex_version.as_deref())?.to_string();
        let plain = |codex: &Version| Plan {
            codex: codex.to_string(),
            steps: [Word::Send, Word::Stream, Word::Finish, Word::End].map(Move::of).into(),
        };
        let path = self.trial.out.join(format!("fuzz-{seed}-0.yaml"));
        let first = |codex: &Version| {
            Scenario::parse(&path.to_string_lossy(), &Scenario::text_of_plan(&plain(codex), ""))
        };
        engine.end_at(deadline);
        let settled = Expired::excuse(self.trial.settle(&engine, report, first))?;
        engine.heed_signal()?;
        let (codex, first) =
            settled.context("the time ran out before the first session had ended")?;
        report.codex = codex.to_string();
        terminal::note(format!("seed {seed}, on codex {codex}"));

        let can = match &engine.candidate {
            Candidate::App(app) => app.abilities(),
            _ => Default::default(),
        };
        let hunt = Hunt {
            flags: self,
            engine: &engine,
            failures,
            seed,
            codex: codex.to_string(),
            deadline,
            haste: match first.is_surprise() {
                true => LEAST_HASTE,
                false => Duration::from_secs_f64(first.seconds).max(LEAST_HASTE),
            },
            has_word: &|word| needs(word).iter().all(|ability| can.contains(ability)),
            has_chats: can.contains(&Ability::Chats),
            job: &|scenario| self.trial.job(&engine, scenario.into(), &codex, 1, "", None),
        };
        let (mut bag, is_fatal) = (Bag::default(), first.is_fatal());
        if first.is_surprise() {
            hunt.follow_up(&mut bag, 0, plain(&codex), first)?;
        }
        let ended = if is_fatal && !bag.findings.is_empty() {
            report.stopped = Some(
                "the app cannot do one plain turn, so no other session would say anything".into(),
            );
            engine.heed_signal()
        } else if files.is_empty() {
            hunt.search(&mut bag)
        } else {
            hunt.revisit(&mut bag, files)
        };
        report.take_in(bag, seed, &codex, false);
        ended
    }

    pub(super) fn compare_with_codex(
        &self,
        seed: u64,
        failures: &FailureFolder,
        report: &mut Report,
    ) -> Result<()> {
        let engine =
            self.trial.engine_without_driver(Candidate::Generator(self.trial.timeout()))?;
        let asked = self.trial.codex_version.as_deref();
        if !self.cases.is_empty() {
            return self.compare_files(&engine, report);
        }
        let versions = match (asked, &self.codex) {
            (None, None) => Vec::from_iter(
                version::having("plain-turn.jsonl").iter().map(|one| Some(one.to_string())),
            ),
            _ => vec![asked.map(Into::into)],
        };
        let codexes =
            versions.iter().map(|version| Codex::chosen(self.codex.as_deref(), version.as_deref()));
        let codexes = codexes.collect::<Result<Vec<_>>>()?;
        report.codex =
            Vec::from_iter(codexes.iter().map(|codex| codex.version.to_string())).join(" and ");
        for codex in codexes {
            terminal::note(format!("seed {seed}, on codex {}", codex.version));
            let studio = Studio::new(codex, self.trial.timeout());
            let imitated = version::nearest(Some(&studio.codex.version.to_string())).to_string();
            scenario::plan::introduce(&imitated).map_err(anyhow::Error::msg)?;
            let hunt = Hunt {
                flags: self,
                engine: &engine,
                failures,
                seed,
                codex: imitated,
                deadline: self.time().map(|time| Instant::now() + time / versions.len() as u32),
                haste: LIVE_HASTE.min(self.trial.timeout()),
                has_word: &|_| true,
                has_chats: true,
                job: &|scenario| live_job(scenario, &studio),
            };
            let mut bag = Bag::default();
            let ended = hunt.search(&mut bag);
            report.take_in(bag, seed, &studio.codex.version, true);
            ended?;
        }
        Ok(())
    }

    fn compare_files(&self, engine: &Engine, report: &mut Report) -> Result<()> {
        for scenario in scenario::select(&self.cases)? {
            let plan = &scenario.generated()?.plan;
            ensure!(
                plan.origin() == Origin::Staged,
                "{}: real codex cannot be made to take all its steps",
                scenario.path
            );
            let asked = self.trial.codex_version.as_deref().unwrap_or(&plan.codex);
            let studio = Studio::new(
                Codex::chosen(self.codex.as_deref(), Some(asked))?,
                self.trial.timeout(),
            );
            report.codex = studio.codex.version.to_string();
            let result = engine.one(&live_job(scenario, &studio))?;
            report.cases.push(CaseResult { is_required: true, ..result });
        }
        Ok(())
    }
}

fn live_job(scenario: Scenario, studio: &Studio) -> Job<'_> {
    let (path, codex) = (quoted(&scenario.path), quoted(&studio.codex.path.to_string_lossy()));
    Job {
        repeat: format!("codex-conform fuzz --live --codex {codex} {path}"),
        scenario: scenario.into(),
        codex: studio.codex.version.clone(),
        venue: Venue::Live(studio),
        times: 1,
        haste: None,
    }
}

/// What an app's driver must be able to do, for a session with this word.
fn needs(word: Word) -> &'static [Ability] {
    match word {
        Word::SteerLate => &[Ability::Steer],
        Word::StopLate | Word::StopRefused => &[Ability::Interrupt],
        Word::Decline | Word::OtherAccept => &[Ability::Cards],
        _ => match word.base() {
            Word::Steer => &[Ability::Steer],
            Word::Stop => &[Ability::Interrupt],
            Word::Compact => &[Ability::Compact],
            Word::Open => &[Ability::Open],
            Word::Reconnect => &[Ability::Reconnect],
            Word::Drop => &[Ability::Socket],
            _ => &[],
        },
    }
}

impl Report {
    /// It gets a case for each finding, and one for all the sessions that passed.
    fn take_in(&mut self, bag: Bag, seed: u64, codex: &Version, is_live: bool) {
        let Bag { findings, passed, unjudged, unjudged_files, repeats, .. } = bag;
        let commonest = unjudged.iter().max_by_key(|(_, count)| **count).map(|(why, _)| why);
        let unjudged = unjudged.values().sum::<u64>() + unjudged_files.len() as u64;
        let found = findings.len();
        let mut lines = Vec::from_iter(self.note.take());
        lines.push(format!(
            "seed {seed} on codex {codex}: findings: {found}; sessions that passed: {passed}; that failed for a known cause: {repeats}; with no verdict: {unjudged}"
        ));
        lines.extend(commonest.map(|why| format!("  most have none because {why}")));
        self.cases.extend(unjudged_files);
        if passed > 0 {
            self.cases.push(CaseResult {
                name: format!("sessions-{codex}"),
                title: format!("Generated sessions that passed: {passed}"),
                codex: codex.to_string(),
                ruling: Ruling::new(Verdict::Pass, ""),
                seen: is_live,
                has_run: true,
                ..CaseResult::default()
            });
        } else if found == 0 {
            self.stopped
                .get_or_insert("no session came to a verdict, so nothing was checked".into());
        }
        for catch in findings {
            let path = quoted(&catch.path.to_string_lossy());
            let rough = match catch.is_rough {
                true if is_live => "; the run ended while it was being shrunk".into(),
                true => format!("; to shrink it further, run `fuzz --app {path} -- DRIVER…`"),
                false => String::new(),
            };
            lines.push(format!("  {path}, steps: {}{rough}", catch.plan.steps.len()));
            self.cases.push(catch.result);
        }
        self.note = Some(lines.join("\n"));
    }
}
