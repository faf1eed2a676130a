//! How much of the protocol a version's recordings show, and why not the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use codex_projection::surface::Direction;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::recordings::Recordings;
use super::schema::{Schema, Usage};
use super::version;
use crate::platform::table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Area {
    ServerRequests,
    Notifications,
    /// Those of the notifications that name a thread or a turn.
    ThreadNotifications,
    ItemTypes,
    InputTypes,
}

const AREAS: [(Area, &str); 5] = [
    (Area::ServerRequests, "Server requests"),
    (Area::Notifications, "Notifications"),
    (Area::ThreadNotifications, "Notifications of a thread or a turn"),
    (Area::ItemTypes, "Item types"),
    (Area::InputTypes, "Input types"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Gap {
    why: String,
    missing: Vec<String>,
}

static GAPS: LazyLock<BTreeMap<Area, Vec<Gap>>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../data/gaps.yaml")).expect("the file is sound")
});

#[derive(Serialize)]
struct Coverage {
    seen: usize,
    of: usize,
    /// Each with its reason, if one is known.
    missing: BTreeMap<String, Option<&'static str>>,
}

/// What the recordings of one version show.
struct VersionCoverage {
    codex: String,
    areas: BTreeMap<Area, Coverage>,
}

/// With no `versions`, all that there are.
pub fn describe(versions: &[String], as_json: bool) -> Result<String> {
    let named = versions.iter().map(|codex| version::version(Some(codex)));
    let versions =
        if versions.is_empty() { version::all() } else { named.collect::<Result<_>>()? };
    let mut measured = Vec::new();
    for codex in versions {
        let codex = codex.to_string();
        measured.push(VersionCoverage { areas: coverages(&codex)?, codex });
    }
    if as_json {
        let members = measured.iter().map(|one| (one.codex.clone(), json!(one.areas)));
        return Ok(format!("{:#}", serde_json::Value::Object(members.collect())));
    }
    let mut lines = vec![table_of_counts(&measured)];
    for (area, title) in AREAS {
        // Its gaps are among those of all notifications.
        if area != Area::ThreadNotifications {
            lines.extend(list_of_gaps(&measured, area, title));
        }
    }
    Ok(lines.join("\n"))
}

fn table_of_counts(versions: &[VersionCoverage]) -> String {
    let mut text = String::from("Seen in a recording");
    for version in versions {
        text += &format!("\t{}", version.codex);
    }
    for (area, title) in AREAS {
        text += &format!("\n{title}");
        for version in versions {
            let Coverage { seen, of, .. } = &version.areas[&area];
            text += &format!("\t{seen} of {of}");
        }
    }
    table::aligned(&text)
}

/// What is missing in one area, under its reason, and with the versions that lack it unless all do.
fn list_of_gaps(versions: &[VersionCoverage], area: Area, title: &str) -> Vec<String> {
    let mut gaps: BTreeMap<_, BTreeMap<_, Vec<&str>>> = BTreeMap::new();
    for version in versions {
        for (name, why) in &version.areas[&area].missing {
            gaps.entry(why).or_default().entry(name).or_default().push(&version.codex);
        }
    }
    if gaps.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("\n{title} that are missing:")];
    for (why, names) in gaps {
        lines.push(format!("  {}", why.unwrap_or("No reason is known.")));
        for (name, lacking) in names {
            if lacking.len() == versions.len() {
                lines.push(format!("    {name}"));
            } else {
                lines.push(format!("    {name} ({})", lacking.join(", ")));
            }
        }
    }
    lines
}

fn coverages(codex: &str) -> Result<BTreeMap<Area, Coverage>> {
    let schema = Schema::vendored(codex)?;
    let recordings = Recordings::of(codex).context("it has no recordings")?;
    let mut usage = Usage::of(&schema);
    for name in &recordings.names {
        usage.take(&recordings.read(name)?.records);
    }
    let methods = |direction, of_thread: bool| {
        let names_thread = |params: &str| {
            let shape = schema.shape(params);
            ["threadId", "turnId", "thread"].iter().any(|field| shape.has(field))
        };
        let own = schema.methods().into_iter().filter(|method| method.direction == direction);
        let own =
            own.filter(|method| !of_thread || method.params.as_deref().is_some_and(names_thread));
        Vec::from_iter(own.map(|method| (usage.has_method(&method.name), method.name)))
    };
    let variants = |definition: &str| {
        let seen = |kind: &str| usage.has_place(&format!("{definition}.{kind}"));
        Vec::from_iter(
            schema.shape(definition).variants().map(|kind| (seen(kind), kind.to_owned())),
        )
    };
    let coverage = |(area, _)| {
        let (all, listed) = match area {
            Area::ServerRequests => (methods(Direction::ServerRequest, false), area),
            Area::Notifications | Area::ThreadNotifications => (
                methods(Direction::ServerNotification, area == Area::ThreadNotifications),
                Area::Notifications,
            ),
            Area::ItemTypes => (variants("ThreadItem"), area),
            Area::InputTypes => (variants("UserInput"), area),
        };
        let missing =
            BTreeSet::from_iter(all.iter().filter(|(seen, _)| !seen).map(|(_, name)| name));
        let why = |name: &String| {
            let gap = GAPS.get(&listed)?.iter().find(|gap| gap.missing.contains(name))?;
            Some(gap.why.as_str())
        };
        let missing =
            BTreeMap::from_iter(missing.into_iter().map(|name| (name.clone(), why(name))));
        (area, Coverage { seen: all.len() - missing.len(), of: all.len(), missing })
    };
    Ok(AREAS.into_iter().map(coverage).collect())
}

#[test]
fn each_gap_of_a_built_in_version_has_one_reason_and_no_reason_is_stale() {
    let mut missing = BTreeSet::new();
    for codex in codex_projection::corpus::versions() {
        let mut coverages = coverages(codex).unwrap();
        let of_threads = coverages.remove(&Area::ThreadNotifications).unwrap();
        assert!(
            of_threads.seen * 3 >= of_threads.of * 2,
            "{codex}: {:?}",
            of_threads.missing.keys()
        );
        for (area, coverage) in coverages {
            missing.extend(coverage.missing.into_keys().map(|name| (area, name)));
        }
    }
    let mut listed = Vec::new();
    for (area, gaps) in GAPS.iter() {
        listed.extend(gaps.iter().flat_map(|gap| &gap.missing).map(|name| (*area, name.clone())));
    }
    let unexplained = Vec::from_iter(missing.iter().filter(|gap| !listed.contains(gap)));
    assert!(unexplained.is_empty(), "data/gaps.yaml has no reason for {unexplained:?}");
    listed.retain(|gap| !missing.remove(gap));
    assert!(
        listed.is_empty(),
        "data/gaps.yaml lists what is no gap, or lists it twice: {listed:?}"
    );
}
