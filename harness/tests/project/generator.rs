use arbitrary::{Arbitrary, Unstructured};
use codex_conform::internal::{Schema, Validator};
use codex_projection::fuzzing::{Origin, Plan, Word};

use crate::project_file;

/// What is wrong with the frames of a plan, by the schema of its version.
fn invalid(plan: &Plan) -> Vec<String> {
    let schema = Schema::vendored(&plan.codex).unwrap();
    let found = Validator::new(&schema).check(&plan.play().unwrap().recording.records).unwrap();
    found.iter().map(|frame| format!("{frame:?}")).collect()
}

#[test]
fn what_todays_codex_could_send_fits_its_schema() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let bytes = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(Plan::BYTES));
        let plan = Plan::arbitrary(&mut Unstructured::new(&bytes)).unwrap();
        let plan =
            plan.with(plan.steps.iter().copied().filter(|step| step.origin() < Origin::Newer));
        assert_eq!(invalid(&plan), [""; 0], "{plan:?}");
    }
    let steps = ["send", "new-phase"].map(|step| step.parse().unwrap()).into();
    assert_ne!(invalid(&Plan { codex: "0.142.5".into(), steps }), [""; 0]);
}

#[test]
fn the_docs_have_every_word_under_its_origin() {
    let docs = project_file("docs/fuzzing.md");
    let (staged, rest) = docs.split_once("### Today's codex could").unwrap();
    let (chance, newer) = rest.split_once("### A newer codex could").unwrap();
    for word in Word::ALL {
        let part = match word.origin() {
            Origin::Staged => staged,
            Origin::Chance => chance,
            Origin::Newer => newer,
        };
        let mut cells = part.lines().filter_map(|line| line.split('|').nth(1));
        assert!(cells.any(|cell| cell.contains(&format!("`{}`", word.name()))), "{word:?}");
    }
}
