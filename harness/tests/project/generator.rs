use arbitrary::{Arbitrary, Unstructured};
use codex_conform::internal::{Schema, Validator};
use codex_projection::fuzzing::{Origin, Plan, Scope, Word};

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
            plan.with(plan.steps.iter().copied().filter(|step| step.origin() <= Origin::Chance));
        assert_eq!(invalid(&plan), [""; 0], "{plan:?}");
    }
    let steps = ["send", "new-phase"].map(|step| step.parse().unwrap()).into();
    assert_ne!(invalid(&Plan { codex: "0.142.5".into(), steps }), [""; 0]);
}

/// As `fuzz --app` draws them, for a driver that can do everything.
fn plans_for_an_app(count: usize) -> Vec<Plan> {
    let scope = Scope { is_for_app: true, ..Scope::ALL };
    let mut random = fastrand::Rng::with_seed(1);
    let draw = |_| {
        let bytes = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(Plan::BYTES));
        Plan::draw("0.142.5", &scope, &mut Unstructured::new(&bytes)).unwrap()
    };
    (0..count).map(draw).collect()
}

#[test]
fn the_plans_for_an_app_have_every_word_and_few_have_it_wait() {
    let plans = plans_for_an_app(400);
    let is_drawn = |word: &Word| plans.iter().any(|plan| plan.has(*word));
    let missing = Vec::from_iter(Word::ALL.iter().copied().filter(|word| !is_drawn(word)));
    assert_eq!(missing, [Word::Read, Word::NoClientIds], "only those for reducers are left out");

    for pair in [[Word::Compact, Word::Fail], [Word::Compact, Word::Stop], [Word::Run, Word::Quiet]]
    {
        let has_pair = |plan: &Plan| {
            plan.steps.windows(2).any(|two| [two[0].word.base(), two[1].word.base()] == pair)
        };
        assert!(plans.iter().any(has_pair), "no plan has {pair:?}");
    }

    use Word::*;
    let slow_words = [Quiet, GoSilent, ReconnectUnanswered, RefuseOptional, ExitAtStart];
    let slow = plans.iter().filter(|plan| slow_words.iter().any(|word| plan.has(*word))).count();
    assert!(slow < plans.len() / 6, "{slow} plans have an app wait for seconds");
}

#[test]
fn a_plan_is_unfair_where_correct_apps_differ() {
    for (steps, why) in [
        ("send, send second, die, skip-reconnect", "only one chat"),
        ("send, die, reconnect-unanswered", "to learn that its turn has ended"),
        ("refuse-optional, other-send", "at its first prompt"),
        ("send, say, quiet, say, send second", "on one thread while another speaks"),
        ("send, spawn main ant, go-silent", "on one thread while another speaks"),
        ("send, steer, go-silent", "puts an action off"),
        ("refuse-optional, send, compact", "puts an action off"),
        ("send, quiet", "outlast an app's deadline"),
        ("send, say, quiet, drop", "outlast an app's deadline"),
        ("send, ask, go-silent", "the model is due to answer"),
        ("send, end, send second, stray-ask", "for its child"),
    ] {
        let mut plan = Plan {
            codex: "0.142.5".into(),
            steps: steps.split(", ").map(|step| step.parse().unwrap()).collect(),
        };
        let unfair = plan.play().unwrap().unfair;
        assert!(unfair.is_some_and(|unfair| unfair.contains(why)), "{steps}: {unfair:?}");
        plan.steps.pop();
        assert_eq!(plan.play().unwrap().unfair, None, "{steps}, without its last step");
    }
}

#[test]
fn the_docs_have_every_word_under_its_origin() {
    let docs = project_file("docs/fuzzing.md");
    let (staged, rest) = docs.split_once("### Today's codex could").unwrap();
    let (chance, rest) = rest.split_once("### An older codex did").unwrap();
    let (older, newer) = rest.split_once("### A newer codex could").unwrap();
    for word in Word::ALL {
        let part = match word.origin() {
            Origin::Staged => staged,
            Origin::Chance => chance,
            Origin::Older => older,
            Origin::Newer => newer,
        };
        let mut cells = part.lines().filter_map(|line| line.split('|').nth(1));
        assert!(cells.any(|cell| cell.contains(&format!("`{}`", word.name()))), "{word:?}");
    }
}
