use std::{panic::catch_unwind, path::Path, process::Command};

use codex_conform::fuzzing::{Bug, Check, Finding, TARGETS, Target, dictionary};
use codex_projection::{Recording, fuzzing::Frames};
use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::project_file;

#[test]
fn the_list_of_targets_is_that_of_the_fuzz_package_and_the_nightly() {
    let names: Vec<_> = TARGETS.iter().map(|target| target.name).collect();
    let manifest = project_file("fuzz/Cargo.toml");
    let bins = manifest.split("[[bin]]").skip(1).map(|bin| bin.split('"').nth(1).unwrap());
    assert_eq!(bins.collect::<Vec<_>>(), names);
    let matrix = format!("target: [{}]", names.join(", "));
    assert!(project_file(".github/workflows/nightly.yml").contains(&matrix), "no {matrix}");
}

#[test]
fn saved_findings_stay_fixed() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/findings");
    let files = walkdir::WalkDir::new(folder).min_depth(2).into_iter();
    let files: Vec<_> = files.map(|file| file.unwrap().into_path()).collect();
    assert!(!files.is_empty());
    for path in files {
        let name = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        let extension = path.extension().unwrap().to_str().unwrap();
        let finding = Finding::from_file(extension, std::fs::read(&path).unwrap()).unwrap();
        let target = Target::named(name).unwrap();
        assert!(catch_unwind(|| finding.replay(target)).is_ok(), "{}", path.display());
    }
}

#[test]
fn every_bug_applies_and_names_a_target_and_a_rule() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    // A patch that names no rule or no target cannot be read.
    let bugs = Bug::all(&root).unwrap();
    assert!(bugs.iter().filter(|bug| bug.target.name == "unknown_method").count() >= 5);
    for Bug { name, path, .. } in bugs {
        let mut git = Command::new("git");
        let git = git.args(["apply", "--check"]).arg(path).current_dir(&root).output().unwrap();
        assert!(git.status.success(), "{name}: {}", String::from_utf8_lossy(&git.stderr));
    }
}

/// The targets that take a file and those of the harness, on seeds in which some runs of bytes are
/// replaced. The library's own tests generate the inputs of the others.
#[test]
fn damaged_seeds_pass_their_targets() {
    let words: Vec<_> =
        dictionary().lines().map(|word| word.replace('\\', "").into_bytes()).collect();
    for target in TARGETS.iter().skip_while(|target| target.name != "frames") {
        let seeds = (target.seeds)();
        let patch = prop_oneof![vec(any::<u8>(), 0..3), proptest::sample::select(words.clone())];
        let damage = (any::<Index>(), vec((any::<Index>(), 0..12usize, patch), 0..4));
        let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
        let config = Config { cases: 48, rng_seed, failure_persistence, ..Config::default() };
        let result = TestRunner::new(config).run(&damage, |(seed, patches)| {
            let mut file = seed.get(&seeds).clone();
            for (at, length, patch) in patches {
                let at = at.index(file.len());
                file.splice(at..(at + length).min(file.len()), patch);
            }
            (target.check)(&file);
            Ok(())
        });
        result.unwrap_or_else(|error| panic!("{}: {error}", target.name));
    }
}

/// These seeds are each limit, and one past it.
#[test]
fn every_limit_is_where_the_docs_put_it() {
    let mut failed = Vec::new();
    for target in ["bounds", "limits"].map(|name| Target::named(name).unwrap()) {
        let seeds = (target.seeds)().into_iter();
        failed.extend(seeds.filter(|seed| catch_unwind(|| (target.check)(seed)).is_err()));
    }
    assert_eq!(failed, Vec::<Vec<u8>>::new());
}

/// Fails on any session that has both of two frames.
struct Picky(Frames);

impl<'a> arbitrary::Arbitrary<'a> for Picky {
    fn arbitrary(input: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
        input.arbitrary().map(Self)
    }
}

impl Check for Picky {
    fn seeds() -> Vec<Vec<u8>> {
        vec![b"\x05>hello\nasked\nnoise\nnoise\nresolved\nbye\n".into()]
    }

    fn check(&self) {
        self.recording().iter().for_each(Self::recheck);
    }

    fn recording(&self) -> Option<Recording> {
        self.0.recording()
    }

    fn recheck(recording: &Recording) {
        let has = |text: &str| {
            let mut frames = recording.records.iter().filter_map(|record| record.frame());
            frames.any(|(_, bytes)| bytes == text.as_bytes())
        };
        assert!(!(has("asked") && has("resolved")));
    }
}

#[test]
fn a_crash_becomes_a_minimal_recording_that_still_fails() {
    let target = Target::of::<Picky>("picky");
    assert!(Finding::minimise(&target, b"\x05asked\n").is_none());

    let (extension, bytes) = Finding::minimise(&target, &Picky::seeds()[0]).unwrap().to_file();
    let records = Recording::parse(&bytes).unwrap().0.records;
    let frames: Vec<_> = records.iter().map(|record| record.frame().unwrap().1).collect();
    assert_eq!(frames, [&b"asked"[..], b"resolved"]);
    let finding = Finding::from_file(extension, bytes).unwrap();
    assert!(catch_unwind(|| finding.replay(&target)).is_err());
}
