//! Secrets that only a name gives away: `DB_PASSWORD=…`, `apiKey: "…"`, `--token …`, `?sig=…`.
//!
//! Code is full of such names with other names after them, so the name, the sign between and the
//! value each have a say.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::by_shape::compile;

/// How much a name says of its value.
#[derive(Clone, Copy, PartialEq)]
enum Hint {
    /// Even a plain word is a secret there.
    Strong,
    /// Only what looks random is.
    Weak,
}

/// What a secret's place is filled with when there is none: types, constants, and what is said of one.
const NO_SECRETS: &str = "absent any bad bearer blank bool boolean bytes correct default empty false fine \
    good gone here hidden int invalid incorrect known long masked missing nil none not null number object ok \
    okay optional pass passwd password redacted required right safe same secret secure set short shown str string strong \
    text todo token true undefined unique unknown unset valid value varchar weak wrong";

/// Whether `value` only stands for a secret.
pub(super) fn is_placeholder(value: &str) -> bool {
    static STANDS_IN: LazyLock<Regex> = LazyLock::new(|| {
        let variable = r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|[0-9]|[{(].*|env:.*)|%\w+%|%s|.*\{\{.*|.*\$\{.*|\{[\w.]*\}";
        let blank = r"<.*|\[[A-Za-z _-]*\]|[*xX.•_-]*|[\^~]?[0-9]+\.[0-9]+\.[0-9]+|.*(?:\.\.\.|…|\*\*\*|xxxx)|(?i-u:your|insert|replace)[ _-].*|.*[_-](?i-u:here)";
        compile(&format!("^(?:{variable}|{blank})$"))
    });
    STANDS_IN.is_match(value) || NO_SECRETS.split(' ').any(|word| word.eq_ignore_ascii_case(value))
}

/// Whether a JSON member of this name has a secret in `value`.
pub(super) fn is_in_member(name: &str, value: &str) -> bool {
    NAME.is_match(name) && hint(name).is_some_and(|hint| fits_quoted(hint, name, value))
}

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let ends = "pass(?:w(?:or)?d|phrase)?|pwd?|secret|token|key(?:[_-]?(?:base|data))?|credentials?|auth|salt|pat";
    compile(&format!(
        r"(?i-u:[a-z0-9_-]*(?:{ends}|sig(?:nature)?|sess(?:ion)?[_-]?id|code))(?-u:\b)"
    ))
});

pub(super) fn secrets_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    NAME.find_iter(text).filter_map(|name| {
        let value = value_after(&text[..name.start()], name.as_str(), &text[name.end()..])?;
        Some(name.end() + value.start..name.end() + value.end)
    })
}

fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| compile("[A-Z]?[a-z]+|[A-Z]+"));
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}

fn is_variable(name: &str) -> bool {
    !name.contains(|c: char| c.is_ascii_lowercase())
}

fn hint(name: &str) -> Option<Hint> {
    const GUARDS: &str = "access account admin api app auth bearer bot client deploy encryption hmac jwt \
        license master private refresh secret service session signing subscription";
    const OPEN: &str = "cache cancellation continuation foreign idempotency identity next object page partition \
        primary pub public publishable row sort";
    let mut words = words(name);
    words.pop_if(|last| ["base", "data"].contains(&&**last));
    let last = words.pop()?;
    let before = words.pop().unwrap_or_default();
    let is_after = |list: &str| list.split(' ').any(|word| word == before);
    let is_compound = |end| {
        last.strip_suffix(end).is_some_and(|start| GUARDS.split(' ').any(|word| word == start))
    };
    Some(match &*last {
        _ if ["password", "passwd", "passphrase", "secret"]
            .iter()
            .any(|end| last.ends_with(end)) =>
        {
            Hint::Strong
        }
        _ if is_compound("key") || is_compound("token") => Hint::Strong,
        "pwd" => Hint::Strong,
        "pass" | "pw" if !before.is_empty() && (is_variable(name) || before == "db") => {
            Hint::Strong
        }
        "key" | "token" if is_after(OPEN) => return None,
        "key" | "token" if is_after(GUARDS) => Hint::Strong,
        "token" if is_variable(name) && before.is_empty() => Hint::Strong,
        "credential" | "credentials" | "auth" | "salt"
            if is_variable(name) && !before.is_empty() =>
        {
            Hint::Strong
        }
        "key" | "token" | "pass" | "pw" | "credential" | "credentials" | "auth" | "salt"
        | "pat" => Hint::Weak,
        "sig" | "signature" | "code" | "sessionid" | "phpsessid" => Hint::Weak,
        _ => return None,
    })
}

/// Where the secret is in `rest`, which follows `name`.
fn value_after(before: &str, name: &str, rest: &str) -> Option<Range<usize>> {
    static GIVEN: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            // A type, or a default for a variable of the environment.
            r#": ?[&\w\[\]<>| ]{1,24}?= *|["'\])]* *(?:\|\||\?\?| or ) *"#,
            // The first argument of a setter, the second of a pair, and an entry's value.
            r#"\(|["'], *|"\s+value=|"?\s+value: *|"\s*\{[^{}]{0,200}?default *= *| +--(?:body|value)[ =]"#,
        ];
        let quoted = r#"[bru]?(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|`([^`\n]+)`|\\"([^"\\\n]+)\\")"#;
        let plain = r#"<colour>(?:\\?["'])?\]?[ \t]*(?::=|=>|[:=])[ \t]*<colour>"#;
        let signs = format!("{}|{plain}|>|[ \t]+", signs.join("|"));
        compile(&format!(r#"^({signs})(?:{quoted}|((?:[^\s"'`\\<\x1b]|\\[^nrtu"])+))"#))
    });
    let is_in_address = before.ends_with(['?', '&', '#']) && rest.starts_with('=');
    let hint = hint(name)?;
    let is_for_addresses =
        ["code", "sig", "signature"].iter().any(|end| name.to_lowercase().ends_with(end));
    // So that a text of nothing but names costs in proportion to its length.
    let rest = &rest[..(0..=rest.len().min(4096)).rfind(|at| rest.is_char_boundary(*at))?];
    if is_for_addresses && !is_in_address {
        return None;
    }
    let found = GIVEN.captures(rest)?;
    let value = found.iter().skip(2).flatten().next()?;
    let is_quoted = found.get(6).is_none();
    let pair = Pair {
        before,
        name,
        sign: &found[1],
        value: value.as_str(),
        after: &rest[value.end()..],
        is_quoted,
        is_in_address,
    };
    if !pair.is_setting() {
        return None;
    }
    let length = pair.length_of_secret(hint)?;
    Some(value.start()..value.start() + length)
}

/// A name and what follows it, in the order in which a text has them.
struct Pair<'a> {
    before: &'a str,
    name: &'a str,
    sign: &'a str,
    /// Without its quotes.
    value: &'a str,
    after: &'a str,
    is_quoted: bool,
    is_in_address: bool,
}

impl Pair<'_> {
    fn is_flag(&self) -> bool {
        self.name.starts_with("--")
    }

    /// Whether the sign gives the value to the name.
    fn is_setting(&self) -> bool {
        let Self { before, name, value, after, is_quoted, .. } = *self;
        let sign = self.sign.trim();
        let is_default = sign.ends_with(['|', '?', 'r']);
        let has_type = sign.starts_with(':') && sign.len() > 2 && sign.ends_with('=');
        match sign {
            "" => {
                self.is_flag()
                    || ["ENV ", "#define ", " set ", "setx "]
                        .iter()
                        .any(|word| before.ends_with(word))
            }
            "(" => is_quoted && name.starts_with("set"),
            "\"," | "'," => {
                is_quoted && (self.is_flag() || ends_in_setter(before)) && !value.starts_with('-')
            }
            ">" => before.ends_with('<') && after.starts_with("</"),
            _ => is_quoted || !(is_default || has_type),
        }
    }

    /// How much of the value is a secret, if any of it is.
    fn length_of_secret(&self, hint: Hint) -> Option<usize> {
        let Self { before, name, value, .. } = *self;
        if self.is_quoted || self.sign.trim() == ">" {
            return if fits_quoted(hint, name, value) { Some(value.len()) } else { None };
        }
        let separators: &[char] = if self.is_in_address {
            &['&', '#']
        } else if before.trim_end_matches(' ').ends_with(';') && !is_variable(name) {
            &[';']
        } else {
            &[]
        };
        let bare =
            value.split(separators).next()?.trim_end_matches([',', ';', ':', '.', ')', '}', ']']);
        let is_literal =
            (is_variable(name) && self.is_tight()) || !separators.is_empty() || self.is_flag();
        let is_declared = ["let ", "const ", "var "].iter().any(|word| before.ends_with(word));
        let is_secret = match hint {
            _ if bare.len() < 4 || is_placeholder(bare) || is_no_value(bare) => false,
            Hint::Weak => looks_random(bare) && (is_literal || !is_code(bare)),
            Hint::Strong if self.is_flag() && self.sign.trim().is_empty() => {
                !is_prose_after_flag(bare)
            }
            Hint::Strong if is_literal => true,
            Hint::Strong if is_code(bare) || is_declared => false,
            Hint::Strong if bare.contains(|c: char| !c.is_ascii_alphabetic() && c != '_') => true,
            Hint::Strong => self.is_secret_word(bare),
        };
        if is_secret { Some(bare.len()) } else { None }
    }

    /// As in a shell, and unlike most code, there is no space around the sign.
    fn is_tight(&self) -> bool {
        self.sign == "=" || self.sign.contains('\x1b')
    }

    /// In code a plain word is a variable, and in prose it has more words after it.
    fn is_secret_word(&self, word: &str) -> bool {
        let rest = [&self.value[word.len()..], self.after].concat();
        let line = rest.lines().next().unwrap_or_default();
        let is_last =
            line.trim().is_empty() || line.trim_start().starts_with(['#', '"', '\'', '\\']);
        let is_name = word.contains('_') || words(word).iter().any(|part| is_word_for_one(part));
        !is_name && (is_last || (self.is_tight() && line.starts_with(' ')))
    }
}

/// Whether `before` ends in the call of a function that takes a name, and then its value.
fn ends_in_setter(before: &str) -> bool {
    const SETTERS: &str = "define( env( environ.get( set( add( put( header( item( property( fill(";
    let call = before.trim_end_matches(['"', '\'', ' ', '#']).as_bytes();
    SETTERS.split(' ').any(|end| {
        call[call.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end.as_bytes())
    })
}

fn is_word_for_one(word: &str) -> bool {
    ["password", "pass", "pwd", "secret", "token", "key"].contains(&word)
}

fn fits_quoted(hint: Hint, name: &str, value: &str) -> bool {
    // As in an enum.
    if words(name).concat() == value.to_lowercase().replace(['_', '-'], "") {
        return false;
    }
    // A label or a message, as in a table of translations.
    let is_about_one = value.contains(' ')
        && words(value).iter().any(|word| word == "password" || word == "token");
    let is_a_variables_name = is_variable(value) && value.contains('_') && NAME.is_match(value);
    let is_possible = value.len() >= 4 && !is_placeholder(value) && !is_no_value(value);
    is_possible
        && !is_about_one
        && !is_a_variables_name
        && (hint == Hint::Strong || looks_random(value))
}

/// A path or an address says where a secret is.
fn is_no_value(text: &str) -> bool {
    let is_path = ["/", "~/", "./", "../"].iter().any(|start| text.starts_with(start));
    (is_path
        && (text.len() < 16
            || !text.contains(char::is_uppercase)
            || text.contains(['.', '_', '-'])))
        || text.starts_with(['=', '-', '|', ':'])
        || text.contains("://")
}

/// A call, an index, a field or a type.
fn is_code(text: &str) -> bool {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"^[&*!@$]?(?:[(\[{].*|[A-Za-z_][\w:]*(?:\??\.[A-Za-z_]\w*|->\w+)*[(\[].*|[A-Za-z_][A-Za-z_0-9]{0,15}(?:(?:\??\.|->|::)[A-Za-z_][A-Za-z_]*[0-9]{0,3})+!?|[a-z]+(?:_[a-z]+[0-9]*)+)$|^&(?:str|mut|[A-Z][a-z]+)$",
        )
    });
    CODE.is_match(text)
}

/// What follows a flag in a usage text or in a sentence.
fn is_prose_after_flag(text: &str) -> bool {
    let words =
        "flag option argument parameter when with will from instead must should takes that then";
    words.split(' ').any(|word| word == text)
        || text.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}

/// It goes back and forth between letters and digits, or between cases, as no name does.
pub(super) fn looks_random(text: &str) -> bool {
    let class = |c: char| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let classes: Vec<_> = text.chars().filter(char::is_ascii_alphanumeric).map(class).collect();
    // A capital that starts a word is no change.
    let changes = classes
        .windows(2)
        .filter(|pair| pair[0] != pair[1] && *pair != [(false, true), (false, false)]);
    let changes = changes.count();
    let has_digit = classes.contains(&(true, false));
    let runs = text.split(|c: char| !c.is_ascii_lowercase());
    let in_words: usize = runs.map(str::len).filter(|length| *length >= 3).sum();
    let is_camel_case =
        text.contains(|c: char| c.is_ascii_uppercase()) && in_words * 5 >= classes.len() * 3;
    !is_camel_case
        && !text.contains(' ')
        && classes.len() >= 10
        && changes >= 4
        && changes * if has_digit { 6 } else { 5 } >= classes.len()
}
