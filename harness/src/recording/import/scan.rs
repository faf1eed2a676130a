//! Finds the objects in a text, and the frames in those: in any member, array or string, at any depth.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use codex_projection::Frame;
use regex::bytes::Regex;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::broken_frame::Damage;
use super::context::{Context, MAX_PREFIX_BYTES, direction_in};
use super::envelope::{Members, of_fields, on_one_line};
use super::pieces::Unfinished;
use super::text::LogText;
use super::{EntryKind, Found, Omission, broken_frame, dialect, method};
use crate::protocol::payload::ENVELOPE;
use crate::recording::ellipsis;

const MAX_DEPTH: u8 = 24;

/// The members in which a wrapper with a direction keeps what was sent, be it a frame or not.
const PAYLOADS: [&str; 7] = ["msg", "frame", "line", "raw", "message", "payload", "data"];

static FRAME_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)^\{\s*["']?(?:id|method|jsonrpc|result|params|error)["']?\s*:"#)
        .expect("the pattern is valid")
});

/// No object inside a frame starts like this.
static SURE_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)^\{(?:"id": ?[^,]{1,60}, ?)?"(?:method|jsonrpc|result)":"#)
        .expect("the pattern is valid")
});

struct Scanner<'a> {
    log: &'a LogText,
    found: &'a mut Found,
    /// For each label, the object that a string left unfinished.
    unfinished: BTreeMap<String, Unfinished>,
    /// Those that were never finished.
    abandoned: Vec<Unfinished>,
    /// How many strings have been added to those.
    pieces: usize,
    /// How many more bytes may be read in vain. Without it, nested fragments would cost their square.
    retry_budget: usize,
    /// Whether what a wrapper calls stderr is searched like any text.
    reads_stderr: bool,
}

pub(super) fn scan(log: &LogText, source: usize, reads_stderr: bool, found: &mut Found) {
    let mut scanner = Scanner {
        log,
        found,
        unfinished: BTreeMap::new(),
        abandoned: Vec::new(),
        pieces: 0,
        retry_budget: 32 * log.bytes.len(),
        reads_stderr,
    };
    scanner.text(&log.bytes, &Context::of_source(source), false);
    let mut abandoned = scanner.abandoned;
    abandoned.extend(scanner.unfinished.into_values());
    add_gaps(abandoned, found);
}

/// Puts a gap where each frame began that its strings never finished.
fn add_gaps(mut abandoned: Vec<Unfinished>, found: &mut Found) {
    abandoned.sort_by_key(|object| (object.place, object.context.line));
    let mut entries = std::mem::take(&mut found.entries).into_iter();
    let mut moved = 0;
    for Unfinished { bytes, context, place, .. } in abandoned {
        found.entries.extend(entries.by_ref().take(place - moved));
        moved = place;
        found.omit(&context, Omission::Unreadable);
        if FRAME_START.is_match(&bytes) {
            found.keep(&context, EntryKind::Gap(Damage::of(&bytes, bytes.len())), bytes);
        }
    }
    found.entries.extend(entries);
}

/// What a wrapper with a direction says was sent.
fn payloads_of(members: &Members<'_>) -> Vec<Vec<u8>> {
    let payloads = PAYLOADS.iter().filter_map(|key| {
        let text = members.string(key).map(|text| text.trim_end_matches(['\r', '\n']).into());
        text.or_else(|| Some(on_one_line(members.get(key)?.get().as_bytes())))
    });
    payloads.filter(|payload| !payload.is_empty()).collect()
}

/// The method that the words before an object name.
fn method_in(prefix: &str) -> Option<&str> {
    let mut words = prefix.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '/');
    words.find(|word| word.contains('/') && method::direction(word).is_some())
}

struct ParseFailure {
    /// How far the text could be read.
    length: usize,
    /// It only ends too soon.
    is_cut: bool,
}

/// The length of the JSON value that `text` starts with.
fn json_length(text: &[u8]) -> Result<usize, ParseFailure> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Err(error)) => {
            let mut starts = memchr::memchr_iter(b'\n', text).map(|end| end + 1);
            let start =
                error.line().checked_sub(2).and_then(|before| starts.nth(before)).unwrap_or(0);
            let length = (start + error.column()).min(text.len());
            // The parser calls a text that stops after `-` or `.` an invalid number.
            let ends_in_number =
                length == text.len() && (text.ends_with(b"-") || text.ends_with(b"."));
            Err(ParseFailure { length, is_cut: error.is_eof() || ends_in_number })
        }
        _ => Ok(values.byte_offset()),
    }
}

/// The content of the string that the object at the start of `text` is in, and its length.
fn quoted(before: &[u8], text: &[u8]) -> Option<(Vec<u8>, usize)> {
    match text[1..].trim_ascii_start() {
        [b'\\', b'"' | b'\\' | b'n', ..] => Some(dialect::unquote(text, b'"', true)),
        [b'"', b'"', next, ..] if next.is_ascii_alphabetic() || *next == b'@' => {
            Some(dialect::unquote_csv(text))
        }
        [b'\'', ..] if before.ends_with(b"\"") => Some(dialect::unquote(text, b'"', true)),
        // Python doubles each backslash between such quotes. A shell does not.
        [b'"', ..] if before.ends_with(b"'") => {
            let (content, length) = dialect::unquote(text, b'\'', before.ends_with(b"b'"));
            let is_closed = text[..length].ends_with(b"'");
            // One backslash before a quote is JSON's own.
            let mut escapes = text[..length]
                .split(|byte| *byte == b'"')
                .map(|part| part.iter().rev().take_while(|byte| **byte == b'\\').count());
            let is_pythons = is_closed && escapes.all(|count| count % 2 == 0);
            if is_pythons && json_length(&content).is_ok() { Some((content, length)) } else { None }
        }
        _ => None,
    }
}

impl Scanner<'_> {
    /// With `may_go_on`, an object that is unfinished at the end is left alone, and its place is returned.
    fn text(&mut self, text: &[u8], around: &Context, may_go_on: bool) -> Option<usize> {
        // Up to `read`, all is accounted for. Up to `broken_end`, it is what is left of a broken frame.
        let mut at = 0;
        let mut read = 0;
        let mut broken_end = 0;
        let mut last = around.clone();
        while let Some(open) = memchr::memchr(b'{', &text[at..]).map(|step| at + step) {
            let rest = &text[open..];
            let before = &text[read.max(open.saturating_sub(MAX_PREFIX_BYTES))..open];
            let prefix = before.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
            let is_next_of_a_list = read > 0
                && before.trim_ascii().iter().all(|byte| *byte == b',')
                && (prefix.len() == before.len() || before.contains(&b','));
            let label = open - prefix.len();
            let prefix = String::from_utf8_lossy(prefix);
            let mut context = if is_next_of_a_list { last.clone() } else { around.after(&prefix) };
            context.line = self.log.line_of(rest).unwrap_or(around.line);

            let is_in_broken = open < broken_end;
            let string =
                if is_in_broken || around.depth >= MAX_DEPTH { None } else { quoted(before, rest) };
            let is_string = string.is_some();
            let found = string.map(|(content, length)| Ok((content.into(), length)));
            let (json, length) = match found.unwrap_or_else(|| self.object_at(rest, before)) {
                Ok(found) => found,
                Err(ParseFailure { is_cut: true, .. }) if may_go_on && !is_in_broken => {
                    return Some(open);
                }
                Err(ParseFailure { length, .. }) => {
                    if !is_in_broken {
                        broken_end = open + self.broken(rest, length, &context, &prefix);
                    }
                    at = open + if self.retry_budget > 0 { 1 } else { length.max(1) };
                    continue;
                }
            };
            if around.depth == 0 {
                context.lines =
                    context.line..=self.log.line_of(&rest[length - 1..]).unwrap_or(context.line);
            }
            // The words before it on its line are its label, unless they are JSON.
            let end = if prefix.contains("\":") { open } else { label };
            self.scan_leftovers(&text[read.max(broken_end).min(end)..end], around);
            if is_in_broken {
                self.keep_if_glued(
                    &json,
                    Context { label: around.label.clone(), ..context.clone() },
                );
            } else if let Some(frame) = of_fields(&prefix, &json)
                && Frame::parse(&frame).is_ok()
            {
                self.found.keep(&context, EntryKind::Frame, on_one_line(&frame));
            } else if is_string {
                self.string(&json, &Context { depth: around.depth + 1, ..context.clone() });
            } else {
                self.object(&json, &context, &prefix);
            }
            at = open + length;
            read = open + length;
            last = context;
        }
        self.scan_leftovers(&text[read.max(broken_end)..], around);
        None
    }

    /// An object inside a broken frame is a part of that, unless it is the next frame, glued to a cut one.
    fn keep_if_glued(&mut self, json: &[u8], context: Context) {
        if let Ok(frame) = Frame::parse(json)
            && frame.method().is_none_or(|name| method::direction(name).is_some())
        {
            self.found.keep(&context, EntryKind::Frame, on_one_line(json));
        }
    }

    /// The object that `text` starts with, as JSON, and its length.
    fn object_at<'t>(
        &mut self,
        text: &'t [u8],
        before: &[u8],
    ) -> Result<(Cow<'t, [u8]>, usize), ParseFailure> {
        let ParseFailure { length, is_cut } = match json_length(text) {
            Ok(length) if str::from_utf8(&text[..length]).is_ok() => {
                return Ok((text[..length].into(), length));
            }
            Ok(length) => ParseFailure { length, is_cut: false },
            Err(failure) => failure,
        };
        // What starts as JSON and is none is a faulty frame, which must not be mended.
        let starts_as_json =
            text[1..].trim_ascii_start().starts_with(b"\"") && !before.ends_with(b"Object ");
        let other = dialect::strip_line_prefixes(text).or_else(|tried| {
            if starts_as_json {
                Err(tried)
            } else {
                dialect::parse_printed_object(text).map_err(|further| further.max(tried))
            }
        });
        other.map(|(json, length)| (json.into(), length)).map_err(|tried| {
            self.retry_budget = self.retry_budget.saturating_sub(length.max(tried));
            ParseFailure { length: length.max(tried), is_cut }
        })
    }

    /// Takes note of an object that cannot be read beyond `length`. If it is a frame, returns how far it reaches.
    fn broken(&mut self, text: &[u8], length: usize, context: &Context, prefix: &str) -> usize {
        let is_payload = ["params=", "result="].iter().any(|field| prefix.ends_with(field))
            || method_in(prefix).is_some();
        let is_json = text[1..].trim_ascii_start().starts_with(b"\"");
        let is_frame = FRAME_START.is_match(text) || (is_payload && is_json);
        if !is_frame {
            if is_json {
                self.found.omit(context, Omission::Unreadable);
            }
            return 0;
        }
        let end = broken_frame::length(text);
        let frame = &text[..end];
        let damage = Damage::of(frame, length);
        let last = self.log.line_of(&frame[end - 1..]).unwrap_or(context.line);
        let context = Context { lines: context.line..=last, ..context.clone() };
        // An excerpt can stop anywhere.
        let ends_log = context.depth == 0 && end + 1 >= text.len();
        // On a line of its own it is what was sent, or as much of that as the log has.
        let is_alone = prefix.trim().is_empty() && context.depth == 0 && text.starts_with(b"{\"");
        match damage {
            Damage::Marked => self.found.keep(&context, EntryKind::Gap(damage), frame.into()),
            _ if ends_log => self.found.omit(&context, Omission::Unreadable),
            Damage::Cut if is_alone => {
                self.found.keep(&context, EntryKind::Gap(damage), frame.into())
            }
            Damage::Other if is_alone => {
                self.found.keep(&context, EntryKind::Faulty, on_one_line(frame))
            }
            // Its wrapper can still say that it was sent like this.
            Damage::Other if context.depth > 0 => self.found.omit(&context, Omission::Unreadable),
            _ => {
                self.found.omit(&context, Omission::Unreadable);
                self.found.keep(&context, EntryKind::Gap(damage), frame.into());
            }
        }
        // What follows a frame that stops at the end of its line is no part of it.
        if is_json && length > end { end } else { end.max(length.saturating_sub(1)) }
    }

    /// Looks for fragments of frames, and for lines that were left out, in text that holds no object.
    fn scan_leftovers(&mut self, text: &[u8], around: &Context) {
        static FRAGMENT: LazyLock<Regex> = LazyLock::new(|| {
            let quoted = r#"(?:["']|&quot;|&#34;)(?:method|params|threadId|turnId)\\*(?:["']|&quot;|&#34;)\s*:"#;
            // A tool's own note can name a method in this way too.
            let named =
                r#"\b(?:method[:=] ?["']?(?:\w+/\w|initiali)|(?:params|result)[:=] ?map\[)"#;
            Regex::new(&format!("(?m-u)({quoted})|{named}")).expect("the pattern is valid")
        });
        for fragment in FRAGMENT.captures_iter(text) {
            let line = self.log.line_of(&fragment[0]).unwrap_or(around.line);
            let why =
                if fragment.get(1).is_some() { Omission::Unreadable } else { Omission::Mention };
            self.found.omit(&Context { line, ..around.clone() }, why);
        }
        if around.depth == 0 {
            for line in ellipsis::lines(text).filter_map(|line| self.log.line_of(line)) {
                let context = Context { line, lines: line..=line, ..around.clone() };
                self.found.keep(&context, EntryKind::Gap(Damage::Marked), Vec::new());
            }
        }
    }

    fn object(&mut self, json: &[u8], around: &Context, prefix: &str) {
        if around.depth >= MAX_DEPTH {
            return;
        }
        let Some(members) = Members::of(json) else { return };
        if members.is_envelope() && Frame::parse(json).is_ok() {
            return self.found.keep(around, EntryKind::Frame, on_one_line(json));
        }
        if let Some(format) = members.other_format() {
            self.found.other_format.get_or_insert(format);
            return;
        }
        let context = around.inside(&members);
        let spread = members.spread(json);
        let named = members.named().or_else(|| Some((method_in(prefix)?.to_owned(), "")));
        if spread.is_none()
            && let Some((name, key)) = &named
            && let Some(frame) = members.flattened(name, key)
        {
            return self.keep_flattened(&frame, members, around, context);
        }

        let direction = direction_in(&members);
        let mut payloads = if direction.is_empty() { Vec::new() } else { payloads_of(&members) };
        let declared = Context { label: around.label.clone() + &direction, ..context.clone() };
        let is_stderr = direction.split(' ').any(|word| matches!(word, "stderr" | "err"));
        if is_stderr && !self.reads_stderr && !payloads.is_empty() {
            return self.found.keep(&declared, EntryKind::Stderr, payloads.swap_remove(0));
        }
        if let Some(at) = payloads.iter().position(|payload| Frame::parse(payload).is_ok()) {
            return self.found.keep(&declared, EntryKind::Declared, payloads.swap_remove(at));
        }
        let is_faulty =
            |payload: &Vec<u8>| Members::of(payload).is_some_and(|own| own.is_envelope());
        if spread.is_none()
            && let Some(at) = payloads.iter().position(is_faulty)
        {
            return self.found.keep(&declared, EntryKind::Faulty, payloads.swap_remove(at));
        }
        if self.search_members(&members, &context, spread.is_some()) {
            return;
        }

        let is_placeholder =
            |payload: &Vec<u8>| str::from_utf8(payload).is_ok_and(ellipsis::is_placeholder);
        if let Some(frame) = spread {
            self.found.keep(&context, EntryKind::Frame, on_one_line(&frame));
        } else if members.is_envelope() {
            self.found.keep(around, EntryKind::Faulty, on_one_line(json));
        } else if payloads.iter().any(is_placeholder) {
            self.found.keep(&declared, EntryKind::Gap(Damage::Marked), Vec::new());
        } else if !payloads.is_empty() {
            self.found.keep(&declared, EntryKind::Faulty, payloads.swap_remove(0));
        } else if named.is_some() {
            self.found.omit(around, Omission::Mention);
        }
    }

    fn keep_flattened(
        &mut self,
        frame: &[u8],
        mut members: Members<'_>,
        around: &Context,
        inside: Context,
    ) {
        // Here it names the method, and no direction.
        members.0.retain(|(key, _)| key != "type");
        let label = format!("{}flattened {}", around.label, direction_in(&members));
        // Its params have times of their own.
        let timestamp = around.timestamp.or(inside.timestamp);
        self.found.keep(
            &Context { label, timestamp, ..inside },
            EntryKind::Frame,
            on_one_line(frame),
        );
    }

    /// Says whether they held a frame, a gap, or a piece of an object.
    fn search_members(
        &mut self,
        members: &Members<'_>,
        context: &Context,
        skips_envelope: bool,
    ) -> bool {
        let entries_before = self.found.entries.len();
        let pieces_before = self.pieces;
        for (key, value) in &members.0 {
            let is_skipped = skips_envelope && ENVELOPE.contains(&&**key);
            if !is_skipped && value.get().starts_with(['{', '[', '"']) {
                let label = format!("{}.{key} ", context.label);
                self.value(value, &Context { label, ..context.clone() });
            }
        }
        let new = &self.found.entries[entries_before..];
        self.pieces > pieces_before || new.iter().any(|entry| entry.is_frame() || entry.is_gap())
    }

    fn value(&mut self, value: &RawValue, around: &Context) {
        let json = value.get();
        let context = Context {
            line: self.log.line_of(json.as_bytes()).unwrap_or(around.line),
            ..around.clone()
        };
        if json.starts_with('{') {
            self.object(json.as_bytes(), &context, "");
        } else if let Ok(text) = serde_json::from_str::<String>(json) {
            self.string(text.as_bytes(), &context);
        } else if let (Ok(elements), ..MAX_DEPTH) =
            (serde_json::from_str::<Vec<&RawValue>>(json), context.depth)
        {
            let context = Context { depth: context.depth + 1, ..context };
            elements.into_iter().for_each(|element| self.value(element, &context));
        }
    }

    /// Searches a string, as the rest of an earlier one if that was left unfinished.
    fn string(&mut self, text: &[u8], context: &Context) {
        let start = memchr::memchr2(b'{', b'"', text).map(|at| &text[at..]).unwrap_or_default();
        let starts_anew = || {
            SURE_START.is_match(text)
                || json_length(start).is_ok_and(|length| Frame::parse(&start[..length]).is_ok())
        };
        let (text, context): (Cow<'_, [u8]>, _) = match self.unfinished.remove(&context.label) {
            None => (text.into(), context.clone()),
            Some(earlier) if starts_anew() => {
                self.abandoned.push(earlier);
                (text.into(), context.clone())
            }
            Some(mut earlier) => {
                earlier.context.lines = *earlier.context.lines.start()..=*context.lines.end();
                if !earlier.add(text) {
                    return self.hold(earlier);
                }
                (earlier.bytes.into(), earlier.context)
            }
        };
        if let Some(start) = self.text(&text, &context, true) {
            self.hold(Unfinished::new(&text[start..], context, self.found.entries.len()));
        }
    }

    fn hold(&mut self, object: Unfinished) {
        self.pieces += 1;
        self.unfinished.insert(object.context.label.clone(), object);
    }
}
