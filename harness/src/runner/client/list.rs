//! The user looks at the list of chats.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::case_run::{CaseRun, Stop};
use crate::case::{Action, Capability};
use crate::oracle::{Cause, Violation, list_violation};
use crate::platform::terminal::shorten;

/// Each look may be a request to codex.
const LOOK_GAP: Duration = Duration::from_millis(300);

/// An app may show the list that it has while it fetches another, so this looks until that is right.
pub async fn check(run: &mut CaseRun<'_>) -> Result<(), Stop> {
    if !run.hello.can.contains(&Capability::List) || run.model().is_away {
        return Ok(());
    }
    run.report.steps.push(format!("The user {}", Action::List));
    let began = Instant::now();
    loop {
        let listed = threads(run).await?;
        let Some(violation) = list_violation(run.model(), &listed) else { return Ok(()) };
        if began.elapsed() > run.patience() {
            let listed = shorten(&format!("{listed:?}"), 300);
            let violation = violation.with_line(&format!("it has {listed}"));
            let is_waived = run.pass_over(&violation).await?;
            return if is_waived { Ok(()) } else { Err(violation.into()) };
        }
        sleep(LOOK_GAP).await;
    }
}

async fn threads(run: &mut CaseRun<'_>) -> Result<Vec<String>, Stop> {
    // An app may start a server to ask.
    let wait = run.waits.busy_silence();
    let done = run.driver.act(&Action::List, wait).await.map_err(Stop::Error)??;
    run.session.catch_up();
    let violation = match (done.error, done.threads) {
        (None, Some(threads)) => return Ok(threads),
        (Some(why), _) => Violation::fail(
            Cause::Error,
            format!("the driver cannot list the chats: {}", shorten(&why, 300)),
        ),
        (None, None) => {
            Violation::fail(Cause::Driver, "the driver's `done` for `list` has no `threads`")
        }
    };
    Err(violation.into())
}
