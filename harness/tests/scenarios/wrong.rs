//! Reducers with the classic bugs. Each must fail an expectation of the scenario that is named for
//! it, or that scenario proves nothing.
//!
//! Each is the reference, with its input misread or its output bent in one way.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use codex_conform::internal::{FailureKind, Reference, TestedReducer, judge};
use codex_projection::{Body, Header, Record, Side};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::CheckSection;

/// Given a record and the projection so far, the records that the reducer acts as if it had got.
type Misread = fn(Record<'static>, &Value) -> Vec<Record<'static>>;

/// Each bug, the scenario that catches it, and the rule that it is told it broke.
const BUGS: &[(&str, &str, &str, Misread)] = &[
    ("does-nothing", "plain-turn", "TURN-2", |_, _| vec![]),
    ("rejects-approvals-on-reconnect", "reconnect-interrupted-approval", "APR-6", reject_on_loss),
    ("flattens-children-into-the-parent", "concurrent-children", "KID-2", flatten_children),
    ("ends-the-turn-at-compaction", "compaction-mid-turn", "CMP-2", |record, _| {
        end_turn_when(record, "completed", |frame| {
            frame["method"] == "item/completed"
                && frame["params"]["item"]["type"] == "contextCompaction"
        })
    }),
    (TIMESTAMP_CURSOR, "same-millisecond", "CUR-2", |record, _| vec![record]),
    ("ends-the-turn-at-a-retry", "retry-then-success", "TURN-3", |record, _| {
        end_turn_when(record, "failed", |frame| frame["method"] == "error")
    }),
    ("ends-the-turn-at-a-final-answer", "final-answer-is-not-the-end", "TURN-3", |record, _| {
        end_turn_when(record, "completed", |frame| {
            frame["params"]["item"]["phase"] == "final_answer"
        })
    }),
    ("lets-a-child-end-the-parent", "child-fails-then-exit", "KID-3", child_ends_parent),
    ("takes-a-drop-for-a-death", "reconnect-resent-approval", "TURN-4", |record, _| {
        match record.body {
            Body::Close => vec![record.beside(Body::Exit { code: None, signal: None })],
            _ => vec![record],
        }
    }),
    ("takes-a-death-for-a-drop", "server-killed-mid-message", "TURN-4", |record, _| {
        match record.body {
            Body::Exit { .. } => vec![],
            _ => vec![record],
        }
    }),
    ("takes-item-n-for-an-id", "snapshot-renumbers-and-omits", "MSG-4", |mut record, _| {
        record.rewrite(|token| token.text.strip_prefix("item-").map(|n| format!("real-{n}")));
        vec![record]
    }),
    ("takes-resolved-for-accepted", "two-clients-one-approval", "APR-2", |record, _| {
        let resolved = record.json().filter(|frame| frame["method"] == "serverRequest/resolved");
        let accept = |frame: Value| json!({ "id": frame["params"]["requestId"], "result": { "decision": "accept" } });
        resolved
            .map(|frame| beside(&record, Side::Client, &accept(frame)))
            .into_iter()
            .chain([record])
            .collect()
    }),
    ("makes-a-turn-from-a-response", "second-start-steers", "TURN-6", |record, projection| {
        let promised =
            record.json().map(|frame| frame["result"]["turn"].clone()).filter(Value::is_object);
        let thread = &projection["sessions"][0]["thread"];
        let start = |turn| json!({ "method": "turn/started", "params": { "threadId": thread, "turn": turn } });
        promised
            .map(|turn| beside(&record, Side::Server, &start(turn)))
            .into_iter()
            .chain([record])
            .collect()
    }),
    ("only-appends-deltas", "final-text-differs", "MSG-3", |mut record, projection| {
        let streamed =
            projection["sessions"][0]["messages"][1]["text"].as_str().unwrap_or_default();
        record.rewrite(|token| {
            (token.path == ["params", "item", "text"] && token.text != "text")
                .then(|| streamed.into())
        });
        vec![record]
    }),
    ("knows-a-closed-list-of-statuses", "turn-ends-once", "TURN-2", |record, _| {
        let status = record.json().map(|frame| frame["params"]["turn"]["status"].clone());
        if status.is_some_and(|status| status == "parked") { vec![] } else { vec![record] }
    }),
    ("ignores-unknown-requests", "unknown-method", "UNK-2", |mut record, _| {
        record.edit(|frame| {
            if frame["method"] == "item/future/requestApproval" {
                frame.as_object_mut().unwrap().remove("id");
            }
        });
        vec![record]
    }),
];

const TIMESTAMP_CURSOR: &str = "uses-a-timestamp-as-the-cursor";

pub fn trials(cases: &[Arc<CheckSection>]) -> Vec<Trial> {
    let trial = |&(bug, scenario, rule, misread): &'static (&str, &str, &str, Misread)| {
        let case =
            cases.iter().find(|case| case.scenario.name == scenario).expect(scenario).clone();
        Trial::test(format!("wrong::{bug}"), move || {
            let new = |header: &Header, client: &str| -> Box<dyn TestedReducer> {
                let stamps = (bug == TIMESTAMP_CURSOR).then(RefCell::default);
                let origin_ms = header.started_at_ms.unwrap_or(0) as u64;
                Box::new(Wrong {
                    inner: Reference::new(header, client),
                    misread,
                    stamps,
                    origin_ms,
                    now_ms: 0,
                })
            };
            let failures = judge(&case.scenario, &case.codex, &case.recording()?, &new);
            let mut missed =
                failures.iter().filter(|failure| failure.cause == FailureKind::Expectation);
            if missed.any(|failure| failure.rules.iter().any(|broken| broken.id == rule)) {
                return Ok(());
            }
            Err(format!("no expectation of {scenario} that cites {rule} failed: {failures:#?}")
                .into())
        })
    };
    BUGS.iter().map(trial).collect()
}

struct Wrong {
    inner: Reference,
    misread: Misread,
    /// The time at which each true version was first shown.
    stamps: Option<RefCell<HashMap<u64, u64>>>,
    origin_ms: u64,
    now_ms: u64,
}

impl TestedReducer for Wrong {
    fn apply(&mut self, record: &Record<'_>) {
        self.now_ms = self.origin_ms + record.t / 1000;
        for record in (self.misread)(record.clone().into_owned(), &self.inner.projection()) {
            self.inner.apply(&record);
        }
    }

    fn finish(&mut self) {
        self.inner.finish();
    }

    fn projection(&self) -> Value {
        fn stamp(value: &mut Value, time_of: &mut dyn FnMut(u64) -> u64) {
            if let Some(version) = value.get_mut("version") {
                *version = time_of(version.as_u64().unwrap()).into();
            }
            let lists = value
                .as_object_mut()
                .into_iter()
                .flatten()
                .filter_map(|(_, list)| list.as_array_mut());
            lists.flatten().for_each(|row| stamp(row, time_of));
        }
        let mut projection = self.inner.projection();
        if let Some(stamps) = &self.stamps {
            stamp(&mut projection, &mut |version| {
                *stamps.borrow_mut().entry(version).or_insert(self.now_ms)
            });
        }
        projection
    }

    fn sends(&self) -> Vec<Value> {
        self.inner.sends()
    }

    fn if_accepted(&self) -> Vec<Value> {
        self.inner.if_accepted()
    }
}

fn beside(record: &Record<'_>, from: Side, frame: &Value) -> Record<'static> {
    record.beside(Body::frame(from, frame.to_string()))
}

fn reject_on_loss(record: Record<'static>, projection: &Value) -> Vec<Record<'static>> {
    let mut records = Vec::new();
    let approvals = projection["sessions"][0]["approvals"].as_array().into_iter().flatten();
    for row in approvals.filter(|row| row["state"] == "pending" && record.body == Body::Close) {
        let params = json!({ "threadId": row["thread"], "requestId": row["requestId"] });
        records.push(beside(
            &record,
            Side::Client,
            &json!({ "id": row["requestId"], "result": { "decision": "decline" } }),
        ));
        records.push(beside(
            &record,
            Side::Server,
            &json!({ "method": "serverRequest/resolved", "params": params }),
        ));
    }
    records.push(record);
    records
}

fn flatten_children(mut record: Record<'static>, projection: &Value) -> Vec<Record<'static>> {
    let parent = &projection["sessions"][0]["turns"][0];
    record.edit(|frame| {
        if frame["method"].as_str().is_some_and(|method| method.starts_with("item/"))
            && parent.is_object()
        {
            frame["params"]["threadId"] = parent["thread"].clone();
            frame["params"]["turnId"] = parent["id"].clone();
        }
    });
    vec![record]
}

fn child_ends_parent(mut record: Record<'static>, projection: &Value) -> Vec<Record<'static>> {
    let parent = &projection["sessions"][0]["turns"][0];
    record.edit(|frame| {
        if frame["method"] == "turn/completed" {
            frame["params"]["threadId"] = parent["thread"].clone();
            frame["params"]["turn"]["id"] = parent["id"].clone();
        }
    });
    vec![record]
}

fn end_turn_when(
    record: Record<'static>,
    status: &str,
    ends: fn(&Value) -> bool,
) -> Vec<Record<'static>> {
    let end = record.json().filter(ends).map(|frame| {
        let turn = json!({ "id": frame["params"]["turnId"], "status": status });
        let params = json!({ "threadId": frame["params"]["threadId"], "turn": turn });
        beside(&record, Side::Server, &json!({ "method": "turn/completed", "params": params }))
    });
    [record].into_iter().chain(end).collect()
}
