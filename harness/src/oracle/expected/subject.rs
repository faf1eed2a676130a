//! What a tool's row or a card is about, and whether a text names that.
//!
//! Screens quote, shorten, wrap and reword these. So only letters and digits count, in any case, and
//! only the first few of them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::platform::terminal::shorten;

/// A screen may cut a name after this many letters.
const REQUIRED_LETTERS: usize = 16;
/// A shorter name may be inside another word by chance.
const UNMISTAKABLE_LETTERS: usize = 10;

/// A text, reduced to what counts of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Words {
    letters: String,
    /// With a space before and after each.
    spaced: String,
}

/// One command, file, query, tool or question.
#[derive(Clone, Default)]
pub struct Subject {
    /// As codex gave it.
    pub text: String,
    /// Any of them will do.
    names: Vec<Words>,
    /// A screen may say only what it does, such as "List files".
    pub may_go_unnamed: bool,
    /// A screen may show it once, though it was done twice.
    pub may_fold: bool,
    /// It has this many parts, each of which may have a row.
    pub parts: usize,
}

impl Words {
    pub fn of(text: &str) -> Self {
        // The escapes of a terminal and of HTML, and all that is no letter or digit.
        static OTHER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:\x1b\[[0-9;?]*[A-Za-z]|&(?:#?\w+;)+|[^\p{L}\p{N}])+")
                .expect("the pattern is valid")
        });
        let spaced = OTHER.replace_all(&format!(" {text} "), " ").to_lowercase();
        Self { letters: spaced.replace(' ', ""), spaced }
    }

    /// Its first line that has any, as far as a screen must show it.
    pub fn start_of(text: &str) -> Option<Self> {
        Some(text.lines().map(Self::of).find(|words| !words.is_empty())?.start())
    }

    pub fn start(&self) -> Self {
        Self {
            letters: self.letters.chars().take(REQUIRED_LETTERS).collect(),
            spaced: self.spaced.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.letters.is_empty()
    }

    pub fn len(&self) -> usize {
        self.letters.len()
    }

    pub fn is_in(&self, text: &Self) -> bool {
        text.letters.contains(&self.letters)
    }

    pub fn count_in(&self, text: &Self) -> usize {
        text.letters.matches(&self.letters).count()
    }

    pub fn is_unmistakable(&self) -> bool {
        self.letters.chars().count() >= UNMISTAKABLE_LETTERS
    }

    fn is_surely_in(&self, text: &Self) -> bool {
        if self.is_unmistakable() { self.is_in(text) } else { text.spaced.contains(&self.spaced) }
    }
}

impl Subject {
    /// The first of `names` is its text.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names = Vec::from_iter(names.into_iter().filter(|name| !name.trim().is_empty()));
        let text = names.first().copied().unwrap_or_default().into();
        let names = Vec::from_iter(names.into_iter().filter_map(Words::start_of));
        Self { text, may_go_unnamed: names.is_empty(), names, may_fold: false, parts: 1 }
    }

    /// One for each file of a change, and else one.
    pub fn all_of(item: &Value) -> Vec<Self> {
        let strings = |pointers: &[&str]| {
            Vec::from_iter(pointers.iter().filter_map(|pointer| item.pointer(pointer)?.as_str()))
        };
        match item["type"].as_str().unwrap_or_default() {
            "commandExecution" => vec![Self::of_command(item)],
            "fileChange" => elements(&item["changes"]).map(Self::of_change).collect(),
            "webSearch" => {
                let places = [
                    "/query",
                    "/action/query",
                    "/action/queries/0",
                    "/action/url",
                    "/action/pattern",
                ];
                vec![Self::new(strings(&places))]
            }
            _ => {
                let names = strings(&["/tool", "/path", "/prompt", "/type"]);
                let has_tool = item["tool"].is_string();
                vec![Self::new(names.into_iter().take(if has_tool { 1 } else { 3 }).map(file_name))]
            }
        }
    }

    /// `holder` is an item, or the params of an approval.
    pub fn of_command(holder: &Value) -> Self {
        static SHELL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)^(?:"[^"]*|\S*)(?:sh|shell|cmd)(?:\.exe)?"?(?: [-/]\w+)+ ['"]?"#)
                .expect("the pattern is valid")
        });
        let command = holder["command"].as_str().unwrap_or_default();
        let script = SHELL.find(command).map_or(command, |shell| &command[shell.end()..]);
        let actions = Vec::from_iter(elements(&holder["commandActions"]));
        let mut names =
            Vec::from_iter(actions.iter().filter_map(|action| action["command"].as_str()));
        names.push(script);
        // Codex tells a read, a search and a list from other commands, and screens put those in words.
        let mut is_exploration = false;
        let mut may_go_unnamed = false;
        for action in actions.iter().filter(|action| action["type"] != "unknown") {
            let objects =
                ["name", "query", "path"].into_iter().filter_map(|key| action[key].as_str());
            let objects =
                Vec::from_iter(objects.map(file_name).filter(|name| !Words::of(name).is_empty()));
            is_exploration = true;
            may_go_unnamed |= objects.is_empty();
            names.extend(objects);
        }
        let subject = Self::new(names);
        Self {
            may_go_unnamed: may_go_unnamed || subject.may_go_unnamed,
            may_fold: is_exploration,
            parts: actions.len().max(1),
            ..subject
        }
    }

    fn of_change(change: &Value) -> Self {
        let paths = [&change["path"], &change["kind"]["move_path"]];
        let subject = Self::new(paths.into_iter().filter_map(Value::as_str).map(file_name));
        Self { may_fold: true, ..subject }
    }

    pub fn quoted(&self) -> String {
        format!("{:?}", shorten(&self.text, 80))
    }

    pub fn is_named_by(&self, text: &Words) -> bool {
        self.names.iter().any(|name| name.is_in(text))
    }

    /// The same, and not by chance.
    pub fn is_surely_named_by(&self, text: &Words) -> bool {
        self.names.iter().any(|name| name.is_surely_in(text))
    }

    /// The same, by a name that could not be one of an app's own words.
    pub fn is_unmistakably_named_by(&self, text: &Words) -> bool {
        let is_own = |name: &Words| name.is_unmistakable() || name.spaced.trim().contains(' ');
        self.names.iter().any(|name| is_own(name) && name.is_surely_in(text))
    }

    /// Whether a text that names both this and `other` is about the two, and not about either.
    pub fn is_named_beside(&self, other: &Self, text: &Words) -> bool {
        let others_text = Words::of(&other.text);
        let is_own = |name: &Words| {
            !name.is_in(&others_text) && other.names.iter().all(|theirs| !theirs.is_in(name))
        };
        if self.text == other.text {
            return self.may_fold || self.times_named_by(text) > 1;
        }
        self.names.iter().any(|name| is_own(name) && name.is_surely_in(text))
            || (self.may_fold && other.may_fold && Words::of(&self.text).is_in(text))
    }

    pub fn times_named_by(&self, text: &Words) -> usize {
        self.names.iter().map(|name| name.count_in(text)).max().unwrap_or_default()
    }
}

pub fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A screen may show a path from any folder on.
fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

#[test]
fn a_command_is_named_however_a_screen_quotes_or_shortens_it() {
    let names = |command: &str, actions: Value, shown: &str| {
        let item = serde_json::json!({ "command": command, "commandActions": actions });
        Subject::of_command(&item).is_named_by(&Words::of(shown))
    };
    let long = "/bin/zsh -lc 'cargo test --workspace --all-features'";
    assert!(names(long, Value::Null, "Ran `cargo test --workspace…`"));
    assert!(names(long, Value::Null, long));
    assert!(!names(long, Value::Null, "/bin/zsh -lc"));
    assert!(!names(long, Value::Null, "cargo build --workspace"));
    let powershell = r#""C:\Program Files\PowerShell\pwsh.exe" -NoProfile -Command 'npm run lint'"#;
    assert!(names(powershell, Value::Null, "npm run lint"));
    assert!(names("bash -c 'make && make install'", Value::Null, "make &amp;&amp; make install"));
    let read =
        serde_json::json!([{ "type": "read", "command": "cat src/a.rs", "path": "/w/src/a.rs" }]);
    assert!(names("bash -c 'cat src/a.rs'", read.clone(), "Read a.rs"));
    assert!(!names("bash -c 'cat src/a.rs'", read, "Read a file"));
}
