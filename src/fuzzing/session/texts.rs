//! Prompts and replies that look like real ones. The number tells each from the others of its session.

pub(super) fn prompt_with_code(number: usize) -> String {
    format!(
        "Why is page {number} blank when x < 3 && y > 4?\n\n\
         ```html\n<p class=\"note\">Fish &amp; chips\n```\n\n\
         Keep the `class` of page {number} as it is."
    )
}

pub(super) fn reply_with_code(number: usize) -> String {
    format!(
        "Reply {number} checks that a < b && b > 0:\n\n\
         ```rust\nfn total_{number}(items: &Vec<u32>) -> u32 {{\n    items.iter().sum()\n}}\n```\n\n\
         Call `total_{number}` once."
    )
}

pub(super) fn reply_with_markdown(number: usize) -> String {
    format!(
        "## Summary {number} of the work\n\n\
         - Changed **two** things & kept `src/**/*.rs`\n- `i <= len` is now `i < len`\n\n\
         | File | Lines |\n|---|---|\n| `report.txt` | {number} |\n\n\
         > The \"empty\" case isn't tested yet."
    )
}

/// The first delta of a message. It ends inside a code block.
pub(super) fn open_code_block(number: usize) -> String {
    format!("Reply {number} has a script:\n\n```py\nfor n in range({number}):\n    if n < 5: # ")
}

/// A later delta, which may stand inside a code block or outside one.
pub(super) const MORE_LINES: &str = "and goes on\nwhile a < b && b > 0, ";
