//! Each invariant fails on a projection that breaks it.

use codex_conform::internal::{Corpus, FailureKind, Reference, TestedReducer, judge, select};
use codex_projection::{Header, Record};
use serde_json::{Value, json};

/// Bends the first session, once its turn has ended.
type Bend = fn(&mut Value);

struct Bent(Reference, Bend, bool);

impl TestedReducer for Bent {
    fn apply(&mut self, record: &Record<'_>) {
        self.0.apply(record);
    }

    fn finish(&mut self) {
        self.2 = true;
    }

    fn projection(&self) -> Value {
        let mut projection = self.0.projection();
        if self.2 {
            self.1(&mut projection["sessions"][0]);
        }
        projection
    }

    fn sends(&self) -> Vec<Value> {
        self.0.sends()
    }

    fn if_accepted(&self) -> Vec<Value> {
        self.0.if_accepted()
    }
}

#[test]
fn each_invariant_can_fail() {
    let bends: [(&str, Bend); 13] = [
        ("MSG-6", |session| session["thread"] = json!("another")),
        ("MSG-6", |session| drop(session["messages"].as_array_mut().unwrap().pop())),
        ("MSG-1", |session| session["messages"][1]["id"] = session["messages"][0]["id"].clone()),
        ("MSG-2", |session| session["messages"].as_array_mut().unwrap().reverse()),
        ("CUR-1", |session| session["version"] = json!(999)),
        ("CUR-2", |session| {
            session["messages"][0]["text"] = json!("changed under its old version")
        }),
        ("KID-1", |session| session["threads"][0]["parent"] = session["thread"].clone()),
        ("KID-2", |session| session["messages"][0]["ownerThreadId"] = session["thread"].clone()),
        ("TURN-1", |session| session["threads"][0]["phase"] = json!("running")),
        ("TURN-5", |session| session["turns"][0]["phase"] = json!("running")),
        ("TURN-6", |session| session["messages"][0]["turn"] = json!("phantom")),
        ("TURN-7", |session| session["messages"][0]["status"] = json!("inProgress")),
        ("APR-6", |session| session["approvals"][1]["redrivable"] = json!(true)),
    ];
    let scenario = &select(&["reconnect-interrupted-approval".into()]).unwrap()[0];
    let codex = &Corpus::Embedded.versions()[0];
    let recording = Corpus::Embedded.recording(codex, scenario).unwrap();
    for (rule, bend) in bends {
        let new = |header: &Header, client: &str| {
            Box::new(Bent(Reference::new(header, client), bend, false)) as Box<dyn TestedReducer>
        };
        let failures = judge(scenario, codex, &recording, &new);
        let broken = failures.iter().find(|failure| failure.cause == FailureKind::Invariant);
        assert_eq!(broken.map(|failure| failure.rules[0].id), Some(rule));
    }
}
