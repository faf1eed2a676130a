//! Which cases real codex cannot take, so that they are replayed.

use codex_projection::fuzzing::Origin;

use super::transforms::Transforms;
use crate::case::{Scenario, Step};
use crate::codex::version;
use crate::platform::os;
use crate::server::RealCodex;

pub fn why_replayed(scenario: &Scenario, real: &RealCodex) -> Option<String> {
    let has_commands = scenario.source().is_none_or(Scenario::runs_commands);
    let why = match (scenario.generated(), scenario.source()) {
        (Ok(generated), _) => {
            let own = &generated.plan.codex;
            if *own != version::nearest(Some(&real.codex.version.to_string())).to_string() {
                return Some(format!("it is a session of codex {own}"));
            }
            let is_staged = generated.plan.origin() == Origin::Staged;
            if is_staged { None } else { Some("codex cannot be made to take all its steps") }
        }
        (_, Some(source)) => why_not_performed(source, real),
        _ if scenario.own_version().is_some() => Some("it is a recording"),
        _ => Some("its frames are written by hand"),
    };
    let why = why.or_else(|| scenario.transforms().iter().find_map(Transforms::why_not));
    if why.is_none() && has_commands && !os::HAS_SH {
        return Some("its commands need `sh`".into());
    }
    why.map(Into::into)
}

fn why_not_performed(source: &Scenario, real: &RealCodex) -> Option<&'static str> {
    let file = &source.file;
    let steps = source.steps(&real.codex.version);
    if !source.is_embedded && !real.trusts_scenarios {
        Some("it is not built in, so its commands run only with --live")
    } else if source.reaches_out() || !file.serves.is_empty() || !file.capabilities.is_empty() {
        Some("codex does this only for a client that has asked for it")
    } else if steps.iter().any(|step| matches!(step.value, Step::Send(_))) {
        Some("its client sends a frame that is written by hand")
    } else {
        None
    }
}
