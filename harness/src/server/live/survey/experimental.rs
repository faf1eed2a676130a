//! Learns what needs the `experimentalApi` capability.

use anyhow::Result;

use super::{Reach, message};
use crate::codex::param_site::{place, sites_at, word};
use crate::codex::schema::Schema;
use crate::codex::survey::Quirks;
use crate::server::live::Environment;
use crate::server::live::probe::{Probe, Sample};

/// `probe` lacks the capability, and runs in `environment`.
pub(super) async fn learn(
    quirks: &mut Quirks,
    probe: &mut Probe,
    environment: &Environment,
    samples: &[Sample],
    schema: &Schema,
    reach: Reach,
) -> Result<()> {
    let method = samples[0].method();
    if schema.stamp.experimental.iter().any(|name| name == method) {
        let why = format!("{method} requires experimentalApi capability");
        quirks.experimental.insert("/method set".into(), why);
        return Ok(());
    }
    let config_file = environment.home().join("config.toml");
    let config = std::fs::read(&config_file)?;
    for sample in samples.iter().filter(|sample| reach.has(&sample.request)) {
        let response = probe.ask(&sample.request).await?;
        // Some requests write to it.
        std::fs::write(&config_file, &config)?;
        let why = message(&response);
        if let Some((name, _)) = why.split_once(" requires experimentalApi") {
            quirks
                .experimental
                .extend(sites(sample, name).into_iter().map(|site| (site, why.into())));
        }
    }
    Ok(())
}

/// What codex means by `name`, which is a member or a variant: `thread/start.dynamicTools`,
/// `askForApproval.granular`.
fn sites(sample: &Sample, name: &str) -> Vec<String> {
    let last = name.rsplit('.').next().unwrap_or_default();
    let is_named = |word: &str| last.eq_ignore_ascii_case(&word.replace('_', ""));
    let Sample { pointer, request } = sample;
    let mut sites = sites_at(request, pointer);
    if sample.value().and_then(word).is_some_and(is_named) {
        sites.retain(|site| site.ends_with('\''));
    } else if pointer.rsplit('/').next().is_some_and(is_named) {
        sites.retain(|site| ["false", "[]", "{}"].iter().any(|empty| site.ends_with(empty)));
        sites.push(format!("{} set", place(request, pointer)));
    } else {
        sites.clear();
    }
    sites
}
