use codex_conform::internal::{Schema, generate};
use codex_projection::{
    corpus,
    surface::{self, Direction, METHODS, PINNED_HASH, PINNED_VERSION, SUPPLEMENT, Stability},
};

use crate::project_file;

fn schemas() -> Vec<Schema> {
    corpus::versions().map(|version| Schema::vendored(version).unwrap()).collect()
}

#[test]
fn the_generated_code_matches_the_vendored_schema() {
    let schema = Schema::vendored(PINNED_VERSION).unwrap();
    assert!(generate(&schema) == project_file("src/surface/generated.rs"), "run `just surface`");
    assert_eq!(schema.hash(), PINNED_HASH);
}

#[test]
fn each_vendored_schema_matches_its_stamp() {
    for schema in schemas() {
        assert_eq!(schema.hash(), schema.stamp.sha256);
    }
}

#[test]
fn every_pinned_request_has_a_result() {
    for method in METHODS {
        let is_request =
            matches!(method.direction, Direction::ClientRequest | Direction::ServerRequest);
        assert_eq!(method.result.is_some(), is_request, "{}", method.name);
    }
}

#[test]
fn every_method_is_found_and_the_supplement_adds_only_what_is_missing() {
    for method in METHODS.iter().chain(SUPPLEMENT) {
        assert_eq!(surface::method(method.direction, method.name), Some(method));
    }
    let stability = |name| surface::method(Direction::ClientRequest, name).unwrap().stability;
    let found = ["turn/start", "collaborationMode/list", "getConversationSummary"].map(stability);
    assert_eq!(found, [Stability::Stable, Stability::Experimental, Stability::Unexported]);
}

#[test]
fn every_field_that_the_reducer_reads_is_in_a_schema_with_that_type() {
    let schemas = schemas();
    for read in surface::fields_read() {
        let mut is_found = false;
        for definition in read.definitions {
            assert!(
                schemas.iter().any(|schema| schema.definition(definition).is_some()),
                "{definition}"
            );
            is_found |= schemas
                .iter()
                .any(|schema| schema.shape(definition).has_field(read.field, read.json_type));
        }
        assert!(is_found, "{read:?}");
    }
}
