//! Random text in place of a text, of the same length and with the same white space.
//!
//! Two results have as long a start in common as their texts do. So equal texts stay equal,
//! different ones differ, and half of a message is still the start of the whole. Nothing else
//! passes from a text to its result, so there is no key to guess.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::ops::Bound::{Excluded, Unbounded};

use fastrand::Rng;

/// How often a character is drawn again because another text has it at that place.
const DRAWS: usize = 200;

pub(super) struct Scrambler {
    done: BTreeMap<String, String>,
    /// For the hash of each start at which texts part, the characters that their results go on with.
    forks: HashMap<u64, Vec<char>>,
    hasher: RandomState,
    random: Rng,
}

impl Scrambler {
    pub fn new() -> Self {
        Self {
            done: BTreeMap::new(),
            forks: HashMap::new(),
            hasher: RandomState::new(),
            random: Rng::with_seed(0),
        }
    }

    pub fn of(&mut self, whole: &str) -> String {
        // Clients and codex trim texts, and still take them for the same.
        let text = whole.trim_start();
        if !self.done.contains_key(text) {
            let new = self.draw(text);
            self.done.insert(text.into(), new);
        }
        format!("{}{}", &whole[..whole.len() - text.len()], self.done[text])
    }

    fn draw(&mut self, text: &str) -> String {
        let shared = |other: &str| {
            let pairs = text.chars().zip(other.chars());
            pairs
                .take_while(|(own, other)| own == other)
                .map(|(own, _)| own.len_utf8())
                .sum::<usize>()
        };
        let before = self.done.range::<str, _>((Unbounded, Excluded(text))).next_back();
        let after = self.done.range::<str, _>((Excluded(text), Unbounded)).next();
        let nearest =
            before.into_iter().chain(after).map(|(other, result)| (shared(other), &**result));
        // Of two that share as much, the later goes on from there if either does.
        let (length, result) = nearest.max_by_key(|(length, _)| *length).unwrap_or_default();
        let mut new = result[..length].to_owned();
        let mut rest = text[length..].chars();
        if let Some(own) = rest.next() {
            let taken = self.forks.entry(self.hasher.hash_one(&new)).or_default();
            taken.extend(result[length..].chars().next().filter(|other| !taken.contains(other)));
            let mut draws =
                (0..DRAWS).map(|draw| random_like(own, draw > DRAWS / 4, &mut self.random));
            let free = draws.find(|drawn| !taken.contains(drawn));
            taken.extend(free);
            new.push(free.unwrap_or_else(|| random_like(own, false, &mut self.random)));
        }
        new.extend(rest.map(|own| random_like(own, false, &mut self.random)));
        new
    }
}

/// A character of as many bytes, since offsets count those, and bugs of decoding depend on them.
fn random_like(own: char, is_crowded: bool, random: &mut Rng) -> char {
    match own.len_utf8() {
        // A path has to stay a path.
        _ if own.is_whitespace() || own.is_control() || matches!(own, '/' | '\\' | ':') => own,
        1 if is_crowded => random.alphanumeric(),
        1 => random.lowercase(),
        2 => random.char('\u{100}'..='\u{17f}'),
        3 => random.char('\u{4e00}'..='\u{9fa5}'),
        _ => random.char('\u{1f400}'..='\u{1f4fc}'),
    }
}
