//! Printing. Recorded text is untrusted, so nothing reaches a terminal that it would act on.

use std::borrow::Cow;
use std::fmt::Display;
use std::io;
use std::io::{IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::secrets;

/// They make way for each note.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// `text` with every control character escaped, but for the line feed.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if acts(c) {
            // The JSON form, so that JSON stays valid and means the same.
            out.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            out.push(c);
        }
    }
    out.into()
}

/// The same JSON, with an escape for each character that is not ASCII.
pub fn json_in_ascii(json: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escaped).collect()
}

/// `text` with its line breaks escaped, so that it cannot pass for further lines of ours.
pub fn one_line(text: &str) -> String {
    text.replace('\n', "\\n")
}

/// The first `limit` characters of `text`, and a sign if there were more. It cuts before a known
/// secret, and not inside it: nothing could mask the part that was left.
pub fn shorten(text: &str, limit: usize) -> String {
    const LONGEST_SECRET: usize = 4096;
    let Some((end, _)) = text.char_indices().nth(limit) else { return text.to_owned() };
    let around =
        text.char_indices().nth(limit + LONGEST_SECRET).map_or(text, |(at, _)| &text[..at]);
    let secret = secrets::find(around).into_iter().find(|secret| secret.contains(&end));
    format!("{}…", &text[..secret.map_or(end, |secret| secret.start)])
}

/// The same, from the byte `start` on. A text with a known secret is shown from its own start, since
/// the part that is left out may be what makes that known.
pub fn excerpt(text: &str, start: usize, limit: usize) -> String {
    if start == 0 || !secrets::find(text).is_empty() {
        return shorten(text, limit);
    }
    format!("…{}", shorten(&text[start..], limit))
}

/// Prints a result on stdout. A reader that has left, as `head` does, is no error.
pub fn say(text: impl AsRef<str>) -> io::Result<()> {
    match writeln!(io::stdout().lock(), "{}", escape_controls(text.as_ref())) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints progress, a warning or an error on stderr, if stderr will take it.
pub fn note(text: impl Display) {
    let line = format!("{}\n", escape_controls(&text.to_string()));
    let _ = BARS.suspend(|| io::stderr().write_all(line.as_bytes()));
}

/// One word for a shell, whatever it holds.
pub fn quoted(word: &str) -> String {
    super::os::quoted(word)
}

/// A bar on a terminal, and a line a step anywhere else. Dropping it clears the bar.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(steps: u64) -> Self {
        Self::of(ProgressBar::new(steps), "{bar:30} {pos}/{len} {msg}")
    }

    pub fn endless() -> Self {
        Self::of(ProgressBar::no_length(), "{spinner} {pos} {msg}")
    }

    fn of(bar: ProgressBar, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        Self(BARS.add(bar.with_finish(ProgressFinish::AndClear).with_style(style)))
    }

    pub fn step(&self, name: &str) {
        self.0.inc(1);
        let message = match self.seconds_left() {
            Some(seconds @ ..120) => format!("{name}; about {seconds} s left"),
            Some(seconds) => format!("{name}; about {} min left", (seconds + 30) / 60),
            None => name.into(),
        };
        self.0.set_message(escape_controls(&message).into_owned());
        if !io::stderr().is_terminal() {
            let length = self.0.length().map(|length| format!("/{length}")).unwrap_or_default();
            note(format!("[{}{length}] {message}", self.0.position()));
        }
    }

    /// By the pace so far, once that has been seen for a while.
    fn seconds_left(&self) -> Option<u64> {
        const FEWEST_STEPS: u64 = 10;
        let done = self.0.position();
        let left = self.0.length()?.saturating_sub(done);
        if done < FEWEST_STEPS || left == 0 {
            return None;
        }
        Some((self.0.elapsed().as_secs_f64() * left as f64 / done as f64).ceil() as u64)
    }
}
