//! Takes colour codes, and a terminal's other escape sequences, out of a text. The frame keeps them.

use console::AnsiCodeIterator;

/// `text` without its codes. `places` are byte offsets into it, in order, and move with the text.
pub(super) fn strip<'a>(text: &mut String, places: impl IntoIterator<Item = &'a mut usize>) {
    if !text.contains(['\u{1b}', '\u{9b}']) {
        return;
    }
    let mut places = places.into_iter().peekable();
    let mut plain = String::new();
    let mut start = 0;
    for (part, is_code) in AnsiCodeIterator::new(text) {
        let kept = if is_code && is_whole(part) { "" } else { part };
        let end = start + part.len();
        while let Some(place) = places.next_if(|place| **place <= end) {
            *place = plain.len() + kept.len().min(*place - start);
        }
        plain += kept;
        start = end;
    }
    *text = plain;
}

/// A link or a title goes on until its end mark. With none, it would hide the rest of the text.
fn is_whole(code: &str) -> bool {
    let needs_end = code.starts_with("\u{1b}]") || code.starts_with("\u{1b}P");
    !needs_end || code.ends_with(['\u{7}', '\u{9c}']) || code.ends_with("\u{1b}\\")
}
