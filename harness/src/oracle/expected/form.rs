//! The two forms in which a driver reports texts: as they were said, or as a screen draws them.

use std::borrow::Cow;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Markdown's marks, and what screens draw in their place.
const MARKS: &str = "\\`*_~#>|-+=[]()!'\"‘’“”–—•◦▪";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Exact,
    /// White space and Markdown's marks do not count.
    Rendered,
}

impl Form {
    /// What counts of a text.
    pub fn reduce(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => text.into(),
            Self::Rendered => text.chars().filter(|character| is_drawn(*character)).collect(),
        }
    }

    /// For each byte of the reduced text, its offset in `text`.
    pub fn offsets(self, text: &str) -> Vec<usize> {
        let kept = text.char_indices().filter(|(_, one)| self == Self::Exact || is_drawn(*one));
        kept.flat_map(|(offset, character)| offset..offset + character.len_utf8()).collect()
    }

    /// The reduced pieces of a message that must be shown, in order. Between two of them a screen may
    /// have words of its own: a list's numbers, a code block's language, a button.
    pub fn pieces(self, message: &str) -> Vec<String> {
        let mut pieces = match self {
            Self::Exact => vec![message.to_owned()],
            Self::Rendered => {
                drawn_pieces(message).iter().map(|piece| self.reduce(piece).into()).collect()
            }
        };
        pieces.retain(|piece| !piece.is_empty());
        pieces
    }
}

fn is_drawn(character: char) -> bool {
    let is_border = ('\u{2500}'..='\u{259f}').contains(&character);
    !(character.is_whitespace() || character.is_control() || is_border || MARKS.contains(character))
}

/// Renderers differ on links, entities and raw HTML, so those are in no piece.
fn drawn_pieces(markdown: &str) -> Vec<String> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_FOOTNOTES;
    let mut lines = String::new();
    let mut open_links = 0;
    for (event, source) in Parser::new_ext(markdown, options).into_offset_iter() {
        match event {
            Event::Start(Tag::Emphasis | Tag::Strong)
            | Event::End(TagEnd::Emphasis | TagEnd::Strong) => continue,
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => open_links += 1,
            Event::End(TagEnd::Link | TagEnd::Image) => open_links -= 1,
            Event::Text(text) if is_entity(&markdown[source], &text) => {}
            Event::Text(text) | Event::Code(text) if open_links == 0 => {
                lines += &text;
                continue;
            }
            _ => {}
        }
        lines.push('\n');
    }
    lines.lines().map(String::from).collect()
}

fn is_entity(source: &str, text: &str) -> bool {
    source.starts_with('&') && source.ends_with(';') && source != text
}
