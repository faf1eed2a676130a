//! The ways in which loggers write JSON other than as it is.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

/// Reads the rest of a quoted string with the escapes of JSON, C, Go, Rust, Python or JavaScript, up
/// to its `quote` or the line's end. Gives its content, and how many bytes that took. In a text of
/// Python's or Node's, `\xa0` is a character. With `is_bytes` it is a byte.
pub(super) fn unquote(text: &[u8], quote: u8, is_bytes: bool) -> (Vec<u8>, usize) {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"(u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4})";
        let point = r"u([[:xdigit:]]{4})|u\{([[:xdigit:]]{1,6})\}|U([[:xdigit:]]{8})";
        Regex::new(&format!(r"^\\(?:{pair}|x([[:xdigit:]]{{2}})|{point}|([0-3][0-7]{{2}}))"))
            .expect("the pattern is valid")
    });
    let mut content = Vec::new();
    let mut at = 0;
    while let Some(step) = memchr::memchr3(quote, b'\\', b'\n', &text[at..]) {
        content.extend_from_slice(&text[at..at + step]);
        at += step;
        let letter = match text[at..] {
            [b'\\', letter, ..] if letter != b'\n' => letter,
            _ => return (content, at + usize::from(text[at] != b'\n')),
        };
        let escape = if b"xuU0123".contains(&letter) { ESCAPE.captures(&text[at..]) } else { None };
        let Some(escape) = escape else {
            let control = b"0abtnvfr".iter().position(|known| *known == letter);
            content.push(control.map_or(letter, |index| b"\0\x07\x08\t\n\x0b\x0c\r"[index]));
            at += 2;
            continue;
        };
        let digits = escape.iter().skip(1).flatten().next().map(|digits| digits.as_bytes());
        let digits = String::from_utf8_lossy(digits.unwrap_or_default());
        let number = u32::from_str_radix(&digits, if letter.is_ascii_digit() { 8 } else { 16 })
            .unwrap_or_default();
        let sign = match escape.get(1) {
            Some(_) => serde_json::from_str(&format!("\"\\{digits}\"")).ok(),
            None => char::from_u32(number),
        };
        match letter {
            b'x' | b'0'..=b'3' if is_bytes => content.push(number as u8),
            _ => content.extend(sign.unwrap_or(char::REPLACEMENT_CHARACTER).to_string().bytes()),
        }
        at += escape[0].len();
    }
    content.extend_from_slice(&text[at..]);
    (content, text.len())
}

/// The same for a cell of CSV, where a quote is doubled.
pub(super) fn unquote_csv(text: &[u8]) -> (Vec<u8>, usize) {
    let mut content = Vec::new();
    let mut at = 0;
    while let Some(&byte) =
        text.get(at).filter(|byte| **byte != b'"' || text[at..].starts_with(b"\"\""))
    {
        content.push(byte);
        at += 1 + usize::from(byte == b'"');
    }
    (content, at)
}

/// An object as Python, Node or Rust prints it, as JSON and with its length. Fails with the length that
/// was read: at Node's `[Object]`, for one, which stands for what it left out.
pub(super) fn parse_printed_object(text: &[u8]) -> Result<(Vec<u8>, usize), usize> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)^[\w$.+-]+").expect("the pattern is valid"));
    let mut json = Vec::new();
    let mut at = 0;
    let mut depth = 0;
    loop {
        at = text.len() - text[at..].trim_ascii_start().len();
        match *text.get(at).ok_or(at)? {
            quote @ (b'"' | b'\'' | b'`') => {
                let (content, length) = unquote(&text[at + 1..], quote, false);
                let string = Value::from(String::from_utf8_lossy(&content)).to_string();
                // A long text is printed as several.
                json.pop_if(|last| *last == b'+');
                let is_joined = json.pop_if(|last| *last == b'"').is_some();
                json.extend_from_slice(&string.as_bytes()[usize::from(is_joined)..]);
                at += 1 + length;
            }
            sign @ (b'{' | b'[' | b'}' | b']' | b',' | b':' | b'+') => {
                let closes = b"}]".contains(&sign);
                json.pop_if(|last| closes && *last == b',');
                json.push(sign);
                at += 1;
                depth += i32::from(b"{[".contains(&sign)) - i32::from(closes);
                if depth == 0 {
                    return serde_json::from_slice::<serde::de::IgnoredAny>(&json)
                        .map(|_| (json, at))
                        .or(Err(at));
                }
            }
            b'(' | b')' => at += 1,
            _ => {
                let word = WORD.find(&text[at..]).ok_or(at)?.as_bytes();
                at += word.len();
                match word {
                    _ if text[at..].starts_with(b":") => json.extend([b"\"", word, b"\""].concat()),
                    b"String" | b"Number" | b"Bool" if text[at..].starts_with(b"(") => {}
                    b"Object" | b"Array"
                        if text[at..].starts_with(b" {") || text[at..].starts_with(b" [") => {}
                    b"None" | b"Null" | b"null" | b"undefined" => json.extend(b"null"),
                    b"True" | b"true" | b"False" | b"false" => {
                        json.extend(word.to_ascii_lowercase())
                    }
                    [b'-' | b'0'..=b'9', ..] => json.extend(word),
                    _ => return Err(at),
                }
            }
        }
    }
}

/// An object whose every further line has a prefix of its own, as `docker compose logs` or a
/// quotation in Markdown gives it. Gives it without those, and its length.
pub(super) fn strip_line_prefixes(text: &[u8]) -> Result<(Vec<u8>, usize), usize> {
    let mut lines =
        text.strip_prefix(b"{\n").ok_or(0usize)?.split(|byte| *byte == b'\n').peekable();
    let first = lines.peek().copied().unwrap_or_default();
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)["']|  (?:id|method|jsonrpc|result|params|error): "#)
            .expect("the pattern is valid")
    });
    let width = first[..KEY.find(first).ok_or(0usize)?.start()].trim_ascii_end().len();
    let mut json = b"{".to_vec();
    let mut at = 1;
    let mut least_indent = usize::MAX;
    for line in lines.take_while(|line| width > 0 && line.len() > width) {
        let own = line[width..].trim_ascii_start();
        let indent = line.len() - width - own.len();
        if own.starts_with(b"}") && indent < least_indent {
            json.push(b'}');
            let end = at + 1 + width + indent + 1;
            return if json.starts_with(b"{\"") {
                serde_json::from_slice::<serde::de::IgnoredAny>(&json)
                    .map(|_| (json, end))
                    .or(Err(end))
            } else {
                parse_printed_object(&json).map(|(json, _)| (json, end)).or(Err(end))
            };
        }
        json.extend_from_slice(own);
        at += 1 + line.len();
        least_indent = least_indent.min(indent);
    }
    Err(at)
}
