//! Each limit of the harness that needs no process or socket, from just inside to well past it.
//!
//! The numbers are those of `docs/limits.md`. They are spelt again here, so that a changed constant
//! is a finding too.

use std::sync::Arc;

use arbitrary::Arbitrary;
use codex_projection::fuzzing::{Check, limit_seeds, real_session};
use codex_projection::{Body, Header, Record, Recording, Side, surface::PINNED_VERSION};
use serde_json::{Value, json};

use super::random_client::RandomClient;
use crate::case::{Scenario, corpus::Corpus, from_yaml};
use crate::driver::messages::read_hello;
use crate::protocol::Method;
use crate::recording::{import, show};
use crate::runner::ExpectedFailures;
use crate::server::replay::{Player, ReplayOptions, ReplayPlan};

/// A limit, and how far past it to go.
#[derive(Arbitrary, Debug)]
pub struct Limits {
    limit: Limit,
    excess: i8,
}

#[derive(Arbitrary, Debug)]
enum Limit {
    ScenarioBytes,
    ScenarioLevels,
    ScenarioNodes,
    DerivedMebibytes,
    Pause,
    ExpectedFailuresBytes,
    Lag,
    ExtraThreads,
    PageChars,
    LogLevels,
}

impl Check for Limits {
    const MAX_BYTES: usize = 6;

    fn seeds() -> Vec<Vec<u8>> {
        limit_seeds(10)
    }

    fn check(&self) {
        let (limit, takes): (usize, fn(usize) -> bool) = match self.limit {
            Limit::ScenarioBytes => (4 << 20, takes_scenario_bytes),
            Limit::ScenarioLevels => (64, takes_scenario_levels),
            Limit::ScenarioNodes => (250_000, takes_scenario_nodes),
            Limit::DerivedMebibytes => (256, takes_derived_mebibytes),
            Limit::Pause => (60_000, takes_pause),
            Limit::ExpectedFailuresBytes => (1 << 20, takes_expected_failures),
            Limit::Lag => (10_000, takes_lag),
            Limit::ExtraThreads => (1000, takes_extra_threads),
            Limit::PageChars => (100_000, takes_page_chars),
            Limit::LogLevels => (23, takes_log_levels),
        };
        let size = limit.saturating_add_signed(self.excess.into()).max(1);
        assert_eq!(takes(size), size <= limit, "{:?} at {size}", self.limit);
    }
}

const SCENARIO: &str = "title: A case\nfrom: plain-turn\n";

fn takes_scenario_bytes(bytes: usize) -> bool {
    let text = format!("{SCENARIO}app: {{ rule: TURN-2, why: None. }}\n#");
    let comment = "x".repeat(bytes - text.len());
    Scenario::parse("case.yaml", &(text + &comment)).is_ok()
}

fn takes_scenario_levels(levels: usize) -> bool {
    from_yaml::<Value>("case.yaml", &("[".repeat(levels) + &"]".repeat(levels))).is_ok()
}

/// Most of them come from aliases of one list.
fn takes_scenario_nodes(nodes: usize) -> bool {
    const LIST: usize = 10_000;
    let inside = nodes - 1;
    let list = format!("&a [{}],", "0,".repeat(LIST - 1));
    let text = format!("[{list}{}{}]", "*a,".repeat(inside / LIST - 1), "0,".repeat(inside % LIST));
    from_yaml::<Value>("case.yaml", &text).is_ok()
}

/// The recording that it starts from is a part of the last MiB.
fn takes_derived_mebibytes(mebibytes: usize) -> bool {
    let line = json!({ "text": "x", "times": 1 << 20 });
    let insert =
        json!({ "after": Method::TurnStarted.name(), "stderr": [line], "times": mebibytes - 1 });
    let text = format!("{SCENARIO}derive: [insert: {insert}]\napp: {{ rule: TURN-2, why: None. }}");
    let scenario = Scenario::parse("case.yaml", &text).expect("it is a scenario");
    let codex = PINNED_VERSION.parse().expect("the pinned version is one");
    Corpus::Embedded.recording(&codex, &scenario).is_ok()
}

fn takes_pause(ms: usize) -> bool {
    let text = format!("{SCENARIO}app: {{ rule: TURN-2, why: None., pause: {ms} }}");
    Scenario::parse("case.yaml", &text).is_ok()
}

fn takes_expected_failures(bytes: usize) -> bool {
    let file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    std::fs::write(&file, "#".repeat(bytes)).expect("it has room");
    ExpectedFailures::read(file.path(), &[]).is_ok()
}

fn takes_lag(ms: usize) -> bool {
    read_hello(&json!({ "conform": "hello", "version": 1, "can": [], "lagMs": ms })).is_ok()
}

fn takes_extra_threads(extra: usize) -> bool {
    let plan = Arc::new(ReplayPlan::new(real_session(0).clone(), &[], None));
    let options = ReplayOptions { keeps_going: true, is_lenient: true, ..ReplayOptions::default() };
    let mut player = Player::new(plan, options);
    let mut client = RandomClient::default();
    let request = |method: Method| json!({ "id": 0, "method": method.name(), "params": {} });
    client.send(&mut player, request(Method::Initialize));
    // The recording has one thread of its own.
    for _ in 0..=extra {
        client.send(&mut player, request(Method::ThreadStart));
    }
    !client.got_error
}

/// Whether the page has the last character of a line.
fn takes_page_chars(chars: usize) -> bool {
    let line = "é".repeat(chars - 1) + "🐜";
    let record = Record { t: 0, proc: 1, conn: 1, body: Body::frame(Side::Server, line) };
    let recording = Recording { header: Header::new("fuzz"), records: vec![record] };
    let timeline = show::Timeline::new(&recording, &[2], None, &Default::default());
    show::html::view(&timeline, &recording, "").into_string().contains('🐜')
}

fn takes_log_levels(levels: usize) -> bool {
    let frame = json!({ "id": 1, "method": Method::Initialize.name(), "params": {} });
    let log = r#"{"a":"#.repeat(levels) + &frame.to_string() + &"}".repeat(levels);
    import::from_bytes(log.as_bytes()).is_ok()
}
