//! What gives itself away in any text.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use redact_secret::{BuiltInRegistry, DefaultPolicy, WholeInputLimits};
use regex::{Regex, RegexSet};

use super::by_name;
use super::by_name::{is_placeholder, looks_random};
use super::pseudonym::Category;

/// Shorthands in [`SHAPES`]. Text that is not JSON can still hold JSON's escapes, and a command's
/// output holds colour codes.
const PARTS: [(&str, &str); 7] = [
    ("<word>", r#"(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'\\-][^\s"'\\]*))"#),
    ("<flags>", r"(?: [^\s|;&]+){0,8}?"),
    ("<start>", r"(?:(?-u:\b)|<break>)"),
    ("<break>", r"\\[nrt]|\[[0-9;]*m"),
    ("<is>", r#"<colour>\\?["']?[ \t]*[:=][ \t]*<colour>\\?["']?"#),
    ("<colour>", r"(?:(?:\x1b|\\u001b)\[[0-9;]*m)*"),
    ("<private>", r"(?:local|lan|internal|corp|localdomain|ts\.net)"),
];

/// Where a pattern has groups, only the one that matched is replaced. The scanner has most vendors'
/// keys. These are the ones it lacks, and the commonest again: it wants their exact length, and a
/// log may have cut or glued them.
const SHAPES: &[(Category, &str)] = &[
    (
        Category::Secret,
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?s:.*?)-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|(?:[A-Za-z0-9+/=\s:,|>-]|\\[nrt])*[A-Za-z0-9+/=])",
    ),
    (Category::Secret, r"(sk-(?:proj|svcacct|admin|ant)-[A-Za-z0-9_-]{8,})"),
    (
        Category::Secret,
        r"<start>(sk-(?:[a-z0-9]+-){0,2}[A-Za-z0-9]{20}[A-Za-z0-9_-]*|[sr]k_(?:live|test)_[A-Za-z0-9]{16,})",
    ),
    (
        Category::Secret,
        r"(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,}|glpat-[A-Za-z0-9_-]{20,})",
    ),
    (
        Category::Secret,
        r"<start>((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{35}|xox[abprs]-[A-Za-z0-9-]{10,}|(?:npm|hf)_[A-Za-z0-9]{30,})",
    ),
    (Category::Secret, r"(ya29\.[A-Za-z0-9._-]{20,}|AGE-SECRET-KEY-1[A-Z0-9]{40,})"),
    (Category::Secret, r"(eyJ[A-Za-z0-9_-]{5,}\.[A-Za-z0-9_-]{2,}\.[A-Za-z0-9_-]*)"),
    // Hashes of passwords.
    (Category::Secret, r"\$(?:2[aby]|[156y]|apr1|argon2id?)\$[A-Za-z0-9./$=,+]{20,}"),
    (
        Category::Secret,
        r"(?:hooks\.slack\.com/(?:services|triggers|workflows)|discord(?:app)?\.com/api/webhooks/[0-9]+)/([A-Za-z0-9/_-]{16,})",
    ),
    (
        Category::Secret,
        r"(?i-u:authorization)<is>(?:(?i-u:bearer|basic|token|api-?key|bot) +([A-Za-z0-9._~+/=-]{4,})|([A-Za-z]*[0-9][A-Za-z0-9._~+/=-]{11,}|[A-Za-z0-9+/=]{24,}))",
    ),
    (
        Category::Secret,
        r"(?i-u:bearer) +([A-Za-z._~+/=-]*[0-9][A-Za-z0-9._~+/=-]{5,}|[A-Za-z0-9._~+/=-]{20,})",
    ),
    (Category::Secret, r"://(?:[^\s/:@\x22\[]*:([^\s/\x22]+)|([A-Za-z0-9_-]{20,}))@"),
    (Category::Secret, r"[A-Za-z0-9_]:([^\s:]+)@tcp\("),
    // A line of `.pgpass`.
    (Category::Secret, r"(?m:^)[A-Za-z0-9.*-]+:[0-9]{4}:[^\s:]+:[^\s:]+:([^\s:]+)(?m:$)"),
    (
        Category::Secret,
        r"(?i-u:(?:seed|recovery) phrase|mnemonic)(?: is|<is>) ?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})",
    ),
    (
        Category::Secret,
        r"(?i-u:log ?in|sign ?in|credentials|creds|account)(?: as| with| are| is|:)+ [^\s/]+ ?/ ?([A-Za-z]+[0-9][^\s/]{3,})",
    ),
    // Programs that take a password under a short flag.
    (Category::Secret, r"(?:mysql[a-z]*|mariadb)<flags> -p<word>"),
    (
        Category::Secret,
        r"(?:(?:sshpass|(?:docker|podman|az|oc|registry) login|mongo[a-z]*)<flags> -p ?|redis-cli<flags> -a |sqlcmd<flags> -P )<word>",
    ),
    (
        Category::Secret,
        r#"(?:curl<flags> (?:-u ?|--user )["']?[^\s:"']*| -pass(?:in|out)? pass):([^\s"'\\]+)"#,
    ),
    (Category::Secret, r"echo <word> *\| *(?:sudo -S|docker login)"),
    (Category::Secret, r" -(?:store|key|srcstore|deststore)pass <word>"),
    (Category::Secret, r"(?i-u:passphrase)<is>((?:[a-z]{3,} ){3,}[a-z]{3,})(?m:$)"),
    (Category::Secret, r#"getConnection\([^,\n]+, *"[^"\n]*", *"([^"\n]+)"\)"#),
    // Languages that have words for it.
    (Category::Secret, r#"(?i-u:password|identified(?: with \w+)? by) '([^'\n]+)'"#),
    (Category::Secret, r"(?:requirepass|masterauth|machine \S+\s+login \S+\s+password) <word>"),
    (Category::Secret, r#"(?i-u:auth)(?: ?= ?)?\(["'][^"'\n]*["'], *["']([^"'\n]+)["']\)"#),
    (Category::Email, r"(?:<break>)?([\w.%+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,})"),
    (
        Category::User,
        r"(?:^|[^A-Za-z0-9._-]|<break>|/[a-z]|%3[Aa]|/var|/usr|/Data|-[A-Z])/(?:home|Users)/([\w][\w.@-]*[\w]|\w)",
    ),
    (
        Category::User,
        r"(?:[A-Za-z]:(?:\\+|/)(?i-u:Users)|\\home)(?:\\+|/)(?:([\w.-]+(?: [\w.-]+)+)[\\/]|([\w.-]*\w))",
    ),
    (Category::Host, r"(?:://|@|ssh |ping )((?:[A-Za-z0-9-]+\.)+(?:<private>|home))(?-u:\b)"),
    // With one plain word before the domain, it is as likely a file or a field.
    (
        Category::Host,
        r"<start>([A-Za-z0-9]+[-.][A-Za-z0-9.-]+\.<private>)(?:$|[^A-Za-z0-9._-]|\.(?:$|\s))",
    ),
    (Category::Installation, r"(?i-u:installation[_-]?id)<is>([0-9a-f]{8}-[0-9a-f-]{27})"),
    (Category::Account, r"(?i-u:account[_-]?id)<is>([0-9a-f]{8}-[0-9a-f-]{27})"),
];

/// A pattern of this module's own, which may use the shorthands.
pub(super) fn compile(pattern: &str) -> Regex {
    let expand = |pattern: String, (name, part): &(&str, &str)| pattern.replace(name, part);
    Regex::new(&PARTS.iter().fold(pattern.into(), expand)).expect("the pattern is valid")
}

/// What `regex` matches, or its first group that does.
pub(super) fn matches<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = Range<usize>> {
    let found = regex.captures_iter(text);
    found.filter_map(|groups| Some(groups.iter().flatten().nth(1).or(groups.get(0))?.range()))
}

/// In no order, and they may overlap.
pub(super) fn found_in(text: &str) -> Vec<(Category, Range<usize>)> {
    static COMPILED: LazyLock<(RegexSet, Vec<Regex>)> = LazyLock::new(|| {
        let each: Vec<_> = SHAPES.iter().map(|(_, shape)| compile(shape)).collect();
        (RegexSet::new(each.iter().map(Regex::as_str)).expect("each is valid"), each)
    });
    let (set, regexes) = &*COMPILED;
    // Most texts have none, and that is the cheaper question.
    let present = if set.is_match(text) { Vec::from_iter(set.matches(text)) } else { Vec::new() };
    let own = present
        .into_iter()
        .flat_map(|at| matches(&regexes[at], text).map(move |range| (SHAPES[at].0, range)));
    let secrets = by_name::secrets_in(text)
        .chain(in_cookies(text))
        .chain(in_prose(text))
        .chain(near_a_word(text))
        .chain(scanned(text));
    let mut found: Vec<_> = own.chain(secrets.map(|range| (Category::Secret, range))).collect();
    let ends: HashSet<_> = found
        .iter()
        .filter(|(kind, _)| *kind == Category::Secret)
        .map(|(_, range)| range.end)
        .collect();
    found.retain(|(kind, range)| match (kind, &text[range.clone()]) {
        (Category::Secret, value) => value.starts_with("-----") || !is_placeholder(value),
        // The password and the host of a URL look like one.
        (Category::Email, address) => {
            !is_not_personal(address)
                && address.find('@').is_none_or(|at| !ends.contains(&(range.start + at)))
        }
        (Category::Host, name) => !name.split('.').any(|part| IN_FILE_NAMES.contains(&part)),
        (Category::User, name) => !name.ends_with(".html"),
        _ => true,
    });
    found
}

/// With `.local` or `.internal` after them, these make the name of a file or a package, or one that all machines have.
const IN_FILE_NAMES: [&str; 7] = ["config", "env", "settings", "java", "com", "org", "docker"];

/// The name of an image, or an example.
fn is_not_personal(address: &str) -> bool {
    static NOT_PERSONAL: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"\.(?:png|jpe?g|gif|svg|webp|js|css|json|service|tgz)$|^(?:user|test|you|name|foo|admin|email)@example\.(?:com|org)$",
        )
    });
    NOT_PERSONAL.is_match(address)
}

/// The keys of about a hundred vendors, by the rules of the `redact-secret` library.
fn scanned(text: &str) -> Vec<Range<usize>> {
    static SCANNER: LazyLock<BuiltInRegistry> =
        LazyLock::new(|| BuiltInRegistry::with_built_in().expect("its own rules are valid"));
    // Most texts have no room for a key, and a scan costs much more than this look.
    static ROOM: LazyLock<Regex> = LazyLock::new(|| compile("[A-Za-z0-9+/_]{16}"));
    if !ROOM.is_match(text) {
        return Vec::new();
    }
    let limits = WholeInputLimits::new(usize::MAX, usize::MAX).expect("they are not zero");
    let found = SCANNER.scan_with_limits(text, &DefaultPolicy, &limits);
    // Its guesses from a name alone take variables and prose for secrets. `by_name` makes those.
    let found = found.into_iter().flatten();
    found
        .filter(|one| !["contextual_secret", "bearer_token"].contains(&one.type_name()))
        .map(|one| one.range().start()..one.range().end())
        .collect()
}

/// A cookie's name says little, so its value has to.
fn in_cookies(text: &str) -> impl Iterator<Item = Range<usize>> {
    static COOKIES: LazyLock<Regex> = LazyLock::new(|| {
        compile(r#"(?:(?i-u:cookie)<is>|(?:--cookie|curl<flags> -b) ["']?)([^\n"'\\]+)"#)
    });
    static VALUE: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i-u:([a-z0-9_.-]+))=([^\s;]+)"));
    matches(&COOKIES, text).flat_map(move |cookies| {
        VALUE.captures_iter(&text[cookies.clone()]).filter_map(move |cookie| {
            let name = cookie[1].to_lowercase();
            let value = cookie.get(2)?;
            let is_named = ["sess", "sid", "auth", "token"].iter().any(|part| name.contains(part));
            if !is_named && !looks_random(value.as_str()) {
                return None;
            }
            Some(cookies.start + value.start()..cookies.start + value.end())
        })
    })
}

/// As in "my password is …".
fn in_prose(text: &str) -> impl Iterator<Item = Range<usize>> {
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?i-u:(pass(?:word|phrase))|api key|token|secret)";
        let verb = r"(?:(?: (?:for|of|to)(?: [^\s.,]+){1,4}?)?( is:?| was| to))?";
        compile(&format!(r#"{name}{verb} (?:["'`]([^"'`\n]+)["'`]|([^\s"'`\\]+))"#))
    });
    static ADJECTIVE: LazyLock<Regex> =
        LazyLock::new(|| compile("(?:ed|ing|ble|ive|al|ly|[ae]nt|ry|ous|ful|less|en)$"));
    SENTENCE.captures_iter(text).filter_map(|sentence| {
        let is_password = sentence.get(1).is_some();
        let verb = sentence.get(2).map(|verb| verb.as_str());
        let value = sentence.get(3).or(sentence.get(4))?;
        let word = value.as_str().trim_end_matches(['.', ',', ';', ')', '?']);
        let is_plain = word.chars().all(char::is_alphabetic);
        let has_digit =
            word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic);
        let ends_clause = word.len() < value.len()
            || text[value.end()..].lines().next().is_none_or(str::is_empty);
        let is_secret = match (is_password, verb) {
            (false, Some(_)) => looks_random(word),
            (false, None) => false,
            (true, Some(_)) if sentence.get(3).is_some() => true,
            (true, Some(verb)) if is_plain => {
                let is_set = text[..sentence.get(0)?.start()]
                    .rsplit(' ')
                    .take(5)
                    .any(|word| ["set", "changed"].contains(&word));
                (if verb == " to" { is_set } else { ends_clause }) && !ADJECTIVE.is_match(word)
            }
            (true, _) => has_digit && !word.contains(['=', '(', '<', '/']),
        };
        if !is_secret || word.len() < 6 {
            return None;
        }
        Some(value.start()..value.start() + word.len())
    })
}

/// What looks random, and comes soon after a word for a secret on its line.
fn near_a_word(text: &str) -> impl Iterator<Item = Range<usize>> {
    static NEAR: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"(?-u:\b)(?i-u:password|secret|(?:api|unseal|access|master|license) key|root token|jwt\.\w+)(?-u:\b)";
        compile(&format!(
            r#"{word}([^\n]{{0,40}}?[ "'`])([A-Za-z0-9][A-Za-z0-9+/=!@#%^*_-]{{11,}})(?:$|[\s"'`,;)]|\.(?:$|\s))"#
        ))
    });
    NEAR.captures_iter(text).filter_map(|found| {
        let value = found.get(2)?;
        let has = |is_it: fn(&u8) -> bool| value.as_str().as_bytes().iter().any(is_it);
        let is_mixed =
            has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
        let is_labelled = found[1].ends_with(": ") && has(|byte| b"!@#%^*".contains(byte));
        let is_call_id = value.as_str().starts_with("call_");
        let is_secret = is_mixed && !is_call_id && (is_labelled || looks_random(value.as_str()));
        if is_secret { Some(value.range()) } else { None }
    })
}
