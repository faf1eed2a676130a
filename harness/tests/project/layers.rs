//! Holds the harness's source to `docs/architecture.md`.

use std::path::Path;

use regex::Regex;

/// From the bottom up. A module may use only those in earlier rows.
const LAYERS: &[&[&str]] = &[
    &["platform"],
    &["protocol"],
    &["codex"],
    &["recording", "client"],
    &["case", "reference_driver", "reference_app_driver"],
    &["server", "projection", "oracle"],
    &["driver"],
    &["runner"],
    &["report"],
    &["cli", "fuzzing"],
];

/// Each Rust file under `folder`: its path from there, and its text without comments.
fn sources(folder: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let comment = Regex::new(r"(?m)^\s*//.*$").unwrap();
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        (name, comment.replace_all(&std::fs::read_to_string(path).unwrap(), "").into())
    };
    paths.filter(|path| path.extension().is_some_and(|end| end == "rs")).map(read).collect()
}

/// The top-level modules that a file names, by `crate::` or by climbing out of its own with `super::`.
fn modules_used(path: &str, text: &str) -> Vec<String> {
    let depth = path.matches('/').count() + usize::from(!path.ends_with("mod.rs"));
    let root = Regex::new(&format!(r"\b(crate::|codex_conform::|(super::){{{depth}}})")).unwrap();
    let mut used = Vec::new();
    for rest in root.find_iter(text).map(|found| &text[found.end()..]) {
        let (mut nesting, mut is_first) = (0, true);
        for piece in rest.split_inclusive(['{', '}', ',', ':', ';', ')', '(']) {
            let word = piece.trim_matches(|c: char| !c.is_alphanumeric() && c != '_');
            used.extend((is_first && !word.is_empty()).then(|| word.to_owned()));
            nesting += i32::from(piece.ends_with('{')) - i32::from(piece.ends_with('}'));
            is_first = nesting == 1 && (piece.ends_with(',') || (is_first && word.is_empty()));
            if nesting <= 0 {
                break;
            }
        }
    }
    used
}

#[test]
fn imports_are_found_however_they_are_written() {
    let text = "use crate::{a::{b, c}, d};\nuse super::super::e::f; use super::g; crate::h::i();";
    assert_eq!(modules_used("x/y.rs", text), ["a", "d", "e", "h"]);
}

#[test]
fn imports_point_down() {
    let level = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    for (path, text) in sources("src") {
        let Some((own, _)) = path.split_once('/') else {
            assert!(["lib.rs", "main.rs"].contains(&&*path), "{path} is in no layer");
            continue;
        };
        let own_level = level(own).unwrap_or_else(|| panic!("{path} is in no layer"));
        for used in modules_used(&path, &text).into_iter().filter(|used| used != own) {
            assert!(level(&used).is_some_and(|level| level < own_level), "{path} uses {used}");
        }
    }
}

#[test]
fn only_the_platform_knows_the_system() {
    let telling = r"cfg\w*!?\(.*\b(unix|windows|target_os)\b|os::(unix|windows|fd)|rustix|signal_hook|process_wrap|\bUnix(Stream|Listener)";
    let telling = Regex::new(telling).unwrap();
    for (path, text) in sources("src").iter().filter(|(path, _)| !path.starts_with("platform/")) {
        assert_eq!(telling.find(text).map(|found| found.as_str()), None, "{path}");
    }
}

#[test]
fn only_the_protocol_spells_a_method() {
    let methods = codex_projection::surface::METHODS.iter().filter(|one| one.name.contains('/'));
    let literals: Vec<_> = methods.map(|method| format!("\"{}\"", method.name)).collect();
    // The redaction target writes its frames out, so that it shares nothing with what it tests.
    let is_free = |path: &str| path.starts_with("protocol/") || path == "fuzzing/redact.rs";
    for (path, text) in sources("src").iter().filter(|(path, _)| !is_free(path)) {
        assert_eq!(literals.iter().find(|literal| text.contains(*literal)), None, "{path}");
    }
}
