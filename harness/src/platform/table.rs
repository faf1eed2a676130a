//! Text in columns.

use std::io::Write;

use tabwriter::TabWriter;

/// `text`, with the tabs between its cells turned into as many spaces as line the columns up.
pub fn aligned(text: &str) -> String {
    let mut writer = TabWriter::new(Vec::new());
    writer.write_all(text.as_bytes()).expect("a write to memory cannot fail");
    let bytes = writer.into_inner().expect("a write to memory cannot fail");
    String::from_utf8_lossy(&bytes).into()
}
