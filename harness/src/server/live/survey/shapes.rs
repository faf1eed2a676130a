//! Learns where codex reads a request otherwise than its schema says.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::{choices, is_unreadable};
use crate::codex::param_site::{kind, place, sites_at, word};
use crate::codex::schema::Validator;
use crate::codex::survey::{Quirks, flaws};
use crate::server::live::probe::{Probe, Sample, variations, with};

pub(super) async fn learn(
    quirks: &mut Quirks,
    probe: &mut Probe,
    validator: &Validator<'_>,
    samples: &[Sample],
) -> Result<()> {
    let mut seen = HashSet::new();
    for sample in samples {
        let variant = sample.value().filter(|value| value.is_object()).and_then(word);
        if seen.insert((place(&sample.request, &sample.pointer), variant)) {
            learn_site(quirks, probe, validator, sample).await?;
        }
    }
    Ok(())
}

/// A value that the schema allows, and codex could not read.
struct Refused {
    kind: &'static str,
    site: String,
}

/// Tries each kind of value where `sample` points.
async fn learn_site(
    quirks: &mut Quirks,
    probe: &mut Probe,
    validator: &Validator<'_>,
    Sample { pointer, request: valid }: &Sample,
) -> Result<()> {
    let mut untried = variations(valid, pointer);
    let mut listed_words = HashSet::new();
    let mut read_kinds = Vec::new();
    let mut refused = Vec::new();
    while let Some(request) = untried.pop() {
        let response = probe.ask(&request).await?;
        let flaws = flaws(validator, &request);
        let value = request.pointer(pointer);
        let kind = value.map_or("missing", kind);
        let is_listed = value.and_then(Value::as_str).is_some_and(|one| listed_words.contains(one));
        if !is_unreadable(&response) {
            for flaw in &flaws {
                // An alias stands for that word alone, and not for any text.
                let index = usize::from(is_listed && flaw.pointer == *pointer);
                quirks.accepts.insert(sites_at(&request, &flaw.pointer).swap_remove(index));
            }
            read_kinds.push(kind);
        } else if flaws.is_empty() && !is_listed {
            refused.push(Refused { kind, site: sites_at(&request, pointer).swap_remove(0) });
        }
        // The refusal of a word lists those that codex takes, aliases too.
        if value.is_some_and(|value| value == "x") {
            listed_words.extend(choices(&response));
            let with_word = |word: &String| with(valid, pointer, Some(json!(word)));
            untried.extend(listed_words.iter().filter_map(with_word));
        }
    }
    let telling = refused.into_iter().filter(|one| is_telling(one.kind, &read_kinds));
    quirks.refuses.extend(telling.map(|one| one.site));
    Ok(())
}

/// Whether the refusal of one value says that codex refuses its whole kind.
fn is_telling(refused_kind: &str, read_kinds: &[&str]) -> bool {
    match refused_kind {
        // What a list or an object lacked is unknown.
        "array" | "object" | "[]" | "{}" => false,
        // With no string that codex takes, so is the form that it wants.
        "text" => read_kinds.iter().any(|kind| ["text", "path", "url", "uuid"].contains(kind)),
        _ => !read_kinds.is_empty(),
    }
}
