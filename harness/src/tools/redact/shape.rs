//! What gives itself away in any text.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::pseudonym::Category;

/// Shorthands in [`SHAPES`]. Text that is not JSON can still hold JSON's escapes, and a command's
/// output holds colour codes.
const PARTS: [(&str, &str); 5] = [
    ("<start>", r"(?:(?-u:\b)|<break>)"),
    ("<break>", r"\\[nrt]|\[[0-9;]*m"),
    ("<is>", r#"<colour>\\?["']?[ \t]*[:=][ \t]*<colour>\\?["']?"#),
    ("<colour>", r"(?:(?:\x1b|\\u001b)\[[0-9;]*m)*"),
    ("<private>", r"(?:local|lan|internal|corp|localdomain|ts\.net)"),
];

/// Where a pattern has groups, only the one that matched is replaced.
const SHAPES: &[(Category, &str)] = &[
    (
        Category::Secret,
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?s:.*?)-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|(?:[A-Za-z0-9+/=\s:,|>-]|\\[nrt])*[A-Za-z0-9+/=])",
    ),
    (Category::Secret, r"(sk-(?:proj|svcacct|admin|ant)-[A-Za-z0-9_-]{8,})"),
    (Category::Secret, r"<start>(sk-[A-Za-z0-9_-]{20,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,})"),
    (
        Category::Secret,
        r"(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,}|glpat-[A-Za-z0-9_-]{20,})",
    ),
    (
        Category::Secret,
        r"<start>((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{35}|xox[abprs]-[A-Za-z0-9-]{10,}|(?:npm|hf)_[A-Za-z0-9]{30,})",
    ),
    (Category::Secret, r"(eyJ[A-Za-z0-9_-]{5,}\.[A-Za-z0-9_-]{2,}\.[A-Za-z0-9_-]*)"),
    (
        Category::Secret,
        r"(?i-u:authorization)<is>(?i-u:bearer|basic|token) +([A-Za-z0-9._~+/=-]{4,})",
    ),
    (
        Category::Secret,
        r"(?i-u:bearer) +([A-Za-z0-9._~+/=-]{16,}|[A-Za-z._~+/=-]*[0-9][A-Za-z0-9._~+/=-]{5,})",
    ),
    // In code, such a name is mostly given another name, so the value has to be long or have a digit.
    (
        Category::Secret,
        r"(?i-u:(?:api|access|private)[_-]?key|secret(?:[_-]?key)?|token|passw(?:or)?d)<is>([A-Za-z0-9._~+/=!@#%^*-]{20,}|[A-Za-z._~+/!@#%^*-]*[0-9][A-Za-z0-9._~+/=!@#$%^*-]{5,}|[A-Za-z._~+/!@#%^*-]{4,}[0-9][A-Za-z0-9._~+/=!@#$%^*-]*)",
    ),
    // An environment variable, with any value but another variable.
    (
        Category::Secret,
        r#"(?:PASSW(?:OR)?D|_PASS|SECRET|TOKEN|(?:API|ACCESS|PRIVATE|SECRET)_KEY(?:_BASE)?)(?:=|: )(?:\\?"([^"\\\n$][^"\\\n]{3,})\\?"|'([^'\n$][^'\n]{3,})'|([A-Za-z0-9][^\s"'\\;,\x1b]{3,}))"#,
    ),
    (Category::Secret, r"://(?:[^\s/:@\x22]*:([^\s/@\x22]+)|([A-Za-z0-9_-]{20,}))@"),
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

/// The shapes that occur in `text`.
pub(super) fn shapes_in<'a>(text: &str) -> impl Iterator<Item = (Category, &'a Regex)> + use<'a> {
    static COMPILED: LazyLock<(RegexSet, Vec<Regex>)> = LazyLock::new(|| {
        let expand = |shape: &str| {
            PARTS.iter().fold(shape.to_owned(), |shape, (name, part)| shape.replace(name, part))
        };
        let set = RegexSet::new(SHAPES.iter().map(|(_, shape)| expand(shape)));
        let set = set.expect("the patterns are valid");
        let each = set.patterns().iter().map(|shape| Regex::new(shape).expect("as is each"));
        (set.clone(), each.collect())
    });
    let (set, regexes) = &*COMPILED;
    let found = set.is_match(text).then(|| set.matches(text));
    found.into_iter().flatten().map(|index| (SHAPES[index].0, &regexes[index]))
}
