use codex_conform::internal::{Corpus, Scenario, Schema, Validator, embedded};
use codex_projection::{Recording, corpus, surface::SUPPLEMENT};

#[test]
fn every_live_frame_is_valid_against_its_schema() {
    for version in corpus::versions() {
        let schema = Schema::vendored(version).unwrap();
        let mut validator = Validator::new(&schema);
        for (path, bytes) in corpus::recordings().filter(|(path, _)| path.starts_with(version)) {
            let mut invalid = validator.check(&Recording::parse(bytes).unwrap().0.records).unwrap();
            // One scenario sends `future/request`, to record how codex refuses it.
            invalid.retain(|frame| {
                frame.method != "future/request"
                    && SUPPLEMENT.iter().all(|method| method.name != frame.method)
            });
            assert_eq!(invalid, [], "{path}");
        }
    }
}

#[test]
fn the_validator_finds_a_bad_notification_result_and_answer() {
    let schema = Schema::vendored("0.142.5").unwrap();
    let text = str::from_utf8(corpus::file("0.142.5", "command-accepted.jsonl").unwrap()).unwrap();
    for (right, wrong, pointer) in [
        (r#""delta":"It ""#, r#""delta":7"#, "/params/delta"),
        (r#""platformFamily":"unix""#, r#""platformFamily":1"#, "/result/platformFamily"),
        (r#"{"decision":"accept"}"#, r#"{"decision":"yes"}"#, "/result/decision"),
    ] {
        let recording = Recording::parse(text.replace(right, wrong).as_bytes()).unwrap().0;
        let invalid = Validator::new(&schema).check(&recording.records).unwrap();
        assert_eq!(
            invalid.iter().map(|frame| frame.pointer.as_deref()).collect::<Vec<_>>(),
            [Some(pointer)]
        );
    }
}

#[test]
fn each_recording_belongs_to_a_scenario() {
    let mut expected = Vec::new();
    for scenario in embedded().unwrap().iter().filter_map(Scenario::source) {
        let versions =
            Corpus::Embedded.versions().into_iter().filter(|codex| scenario.applies_to(codex));
        expected.extend(versions.map(|codex| format!("{codex}/{}.jsonl", scenario.name)));
    }
    expected.sort();
    expected.dedup();
    assert_eq!(corpus::recordings().map(|(path, _)| path).collect::<Vec<_>>(), expected);
}

#[test]
fn no_recording_names_the_machine_that_made_it() {
    let telling = [
        // A child's `agentPath` starts with `/root/`, and is no path.
        r#"[" (]/(home/|root/\.|Users/|tmp/|work/|var/)|codex-conform-"#,
        r#""serverName":"([^ah]|a[^s]|h[^o])"#,
        r#""userAgent":"[^(]*\((?:[^L]|L[^i])"#,
        r"[0-9a-f]{7}[1-9a-f]-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}",
        r"127\.0\.0\.1:\d\d",
    ];
    let telling = regex::bytes::Regex::new(&telling.join("|")).unwrap();
    for (path, bytes) in corpus::recordings() {
        assert_eq!(
            telling.find(bytes).map(|found| String::from_utf8_lossy(found.as_bytes())),
            None,
            "{path}"
        );
    }
}
