//! The timeline in a terminal: a line an event, with a column for each lane.

use std::io;

use super::Timeline;
use crate::platform::terminal;
use crate::platform::terminal::one_line;

/// Further lanes are told by their names alone.
const MAX_COLUMNS: usize = 8;

pub fn print(timeline: &Timeline) -> io::Result<()> {
    let lanes = &timeline.lanes;
    let events = &timeline.events;
    let codex = timeline.codex.as_deref().unwrap_or("of unknown version");
    let mut lines = vec![format!("codex {codex}; frames: {}", timeline.frames)];
    lines.extend(lanes.iter().map(|lane| format!("{}: {}, {}", lane.name, lane.id, lane.role)));
    lines.push(String::new());

    // What each column shows between events: a turn, a compaction, or an approval that waits.
    let mut columns = vec![vec![' '; events.len()]; lanes.len().min(MAX_COLUMNS)];
    let bands = timeline.bands.iter().filter_map(|band| match &*band.label {
        "running" | "interrupting" => Some((band, '│')),
        "compacting" => Some((band, '┊')),
        _ => None,
    });
    for (span, sign) in bands.chain(timeline.approvals.iter().map(|approval| (approval, '?'))) {
        let cells = columns
            .get_mut(span.lane)
            .and_then(|column| column.get_mut(span.from..span.to.unwrap_or(events.len())));
        cells.into_iter().for_each(|cells| cells.fill(sign));
    }

    let width = lanes.iter().map(|lane| lane.name.chars().count()).max().unwrap_or(0);
    let is_timed = events.iter().any(|event| event.t > 0);
    for (at, event) in events.iter().enumerate() {
        let time = if is_timed { format!("{:8.3}s", event.t as f64 / 1e6) } else { String::new() };
        let cell = |(lane, column): (usize, &Vec<char>)| match event.from {
            "link" => '═',
            _ if event.lane == Some(lane) => '●',
            _ => column[at],
        };
        let graph: String = columns.iter().enumerate().map(cell).collect();
        let arrow = match event.from {
            "client" => "->",
            "server" => "<-",
            "link" => "==",
            _ => "  ",
        };
        let name = event.lane.map_or("", |lane| &lanes[lane].name);
        let changes = if event.changes.is_empty() {
            String::new()
        } else {
            format!("[{}]", event.changes.join("; "))
        };
        let summary = event.summary.one_line();
        let outcome = match &event.outcome {
            Some(outcome) if event.asks => format!("outcome: {}", outcome.word),
            _ => String::new(),
        };
        let words = [&*event.title, &summary, &changes, &outcome]
            .into_iter()
            .filter(|words| !words.is_empty());
        let line = event.line;
        let words = words.collect::<Vec<_>>().join("  ");
        lines.push(format!("{line:>5}{time} {graph} {name:width$} {arrow} {words}"));
    }
    terminal::say(lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n"))
}
