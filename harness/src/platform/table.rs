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

/// A line for each row. A cell's own tabs and line breaks become spaces.
pub fn of_rows<R: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = R>) -> String {
    let mut text = String::new();
    for row in rows {
        let cells = row.into_iter().map(|cell| cell.as_ref().replace(['\t', '\n'], " "));
        text += &Vec::from_iter(cells).join("\t");
        text.push('\n');
    }
    Vec::from_iter(aligned(&text).lines().map(str::trim_end)).join("\n")
}
