//! What the row of one command, file, search or call may say.

use super::chat::Chat;
use super::subject::{Subject, Words};
use crate::oracle::Tick;
use crate::oracle::model::{Tool, Turn, TurnEnd};
use crate::oracle::view::ToolStatus::{self, Declined, Done, Failed, Running, Stopped};

/// Every app has a row for these. It may have one for any other item.
const SHOWN_KINDS: [&str; 5] =
    ["commandExecution", "fileChange", "webSearch", "mcpToolCall", "dynamicToolCall"];
const ANY: &[ToolStatus] = &[Running, Done, Failed, Declined, Stopped];
/// A shorter line may be among an app's own, as an exit code is.
const DISTINCTIVE_LETTERS: usize = 4;

pub struct ExpectedTool {
    pub subject: Subject,
    /// The id of its item.
    pub item: String,
    pub is_shown_kind: bool,
    pub is_required: bool,
    /// The true one first.
    pub statuses: &'static [ToolStatus],
    /// Why it is not running any more.
    pub cause: &'static str,
    /// That of a command which has finished.
    output: Option<String>,
    /// What has come of it in deltas, which an app may keep in its place.
    streamed: String,
    pub began_at: Tick,
    pub ended_at: Option<Tick>,
}

impl ExpectedTool {
    /// One for each file of a change, and else one.
    pub(super) fn all_of(chat: &Chat<'_>, turn: &Turn, tool: &Tool) -> Vec<Self> {
        let is_shown_kind = SHOWN_KINDS.contains(&tool.kind());
        // An app need have no row for a tool that it has not offered.
        let is_foreign_call =
            tool.kind() == "dynamicToolCall" && !chat.model.own_tools.contains(&tool.item["tool"]);
        // Many screens draw a row only once its item has completed.
        let is_required = is_shown_kind
            && tool.ended_at.is_some()
            && !tool.is_omitted
            && !is_foreign_call
            && !chat.may_lack_history();
        let statuses = match tool.ended_at {
            _ if !is_shown_kind => ANY,
            Some(_) => once_completed(chat, turn, tool),
            None if turn.is_running() => while_running(chat, turn, tool),
            None => after_its_turn(chat, turn, tool),
        };
        let cause = match tool.ended_at {
            Some(_) => "its item has completed",
            None if tool.has_died => "its server has died",
            None if turn.is_running() => "its item has not completed",
            None => "its turn has ended",
        };
        let output = tool.item["aggregatedOutput"].as_str().filter(|_| tool.ended_at.is_some());
        let expected = |subject: Subject| Self {
            item: tool.item["id"].as_str().unwrap_or_default().into(),
            is_shown_kind,
            is_required: is_required && !subject.may_go_unnamed,
            subject,
            statuses,
            cause,
            output: output.map(Into::into),
            streamed: tool.streamed.clone(),
            began_at: tool.began_at,
            ended_at: tool.ended_at,
        };
        Subject::all_of(&tool.item).into_iter().map(expected).collect()
    }

    /// What is wrong with the output of its row.
    pub fn wrong_output(&self, shown: &str) -> Option<&'static str> {
        let wrong = wrong_output(self.output.as_deref()?, shown)?;
        let is_as_streamed =
            !self.streamed.is_empty() && wrong_output(&self.streamed, shown).is_none();
        if is_as_streamed { None } else { Some(wrong) }
    }
}

/// A screen may fold all but the first line, or the last.
fn wrong_output(own: &str, shown: &str) -> Option<&'static str> {
    let lines =
        |text: &str| Vec::from_iter(text.lines().map(Words::of).filter(|line| !line.is_empty()));
    let own_lines = lines(own);
    let all_shown = Words::of(shown);
    let mut ends = [own_lines.first()?, own_lines.last()?].into_iter();
    let starts = |line: &Words| line.start().is_in(&all_shown);
    if !ends.any(starts) {
        return Some("is missing from its row; leave `output` out while the screen hides it");
    }
    let shown_lines = lines(shown);
    let count = |lines: &[Words], line: &Words| lines.iter().filter(|other| *other == line).count();
    let is_repeated = |line: &Words| {
        line.len() >= DISTINCTIVE_LETTERS && count(&shown_lines, line) > count(&own_lines, line)
    };
    let mut ends = [own_lines.first()?, own_lines.last()?].into_iter();
    // With no line end, the second time follows on the same line.
    let is_doubled =
        !own.ends_with('\n') && own.len() >= DISTINCTIVE_LETTERS && shown.contains(&own.repeat(2));
    if is_doubled || ends.any(is_repeated) {
        Some("stands more than once in its row")
    } else {
        None
    }
}

/// A screen need not have a word for each way in which a tool comes to nothing.
fn once_completed(chat: &Chat<'_>, turn: &Turn, tool: &Tool) -> &'static [ToolStatus] {
    let is_cut_short = chat.is_stopping(turn) || is_interrupted(turn) || is_unapproved(chat, tool);
    match tool.item["status"].as_str() {
        None | Some("completed") => &[Done],
        Some("failed") if is_cut_short => &[Failed, Declined, Stopped],
        Some("failed") => &[Failed],
        Some("declined") => &[Declined, Failed, Stopped],
        Some(_) => &[Done, Failed, Declined, Stopped],
    }
}

fn while_running(chat: &Chat<'_>, turn: &Turn, tool: &Tool) -> &'static [ToolStatus] {
    let is_refused = chat.cards_of(tool).any(|card| !card.is_open() || card.choice.is_some())
        && is_unapproved(chat, tool);
    if turn.has_gap || tool.item["status"].is_null() {
        ANY
    } else if chat.is_stopping(turn) || turn.has_fatal_error || is_refused {
        &[Running, Stopped, Failed, Declined]
    } else {
        &[Running]
    }
}

fn after_its_turn(chat: &Chat<'_>, turn: &Turn, tool: &Tool) -> &'static [ToolStatus] {
    let is_unapproved = is_unapproved(chat, tool);
    // A command that has begun is not ended with its turn, and codex completes its item later.
    let runs_on = tool.kind() == "commandExecution" && !is_unapproved && !tool.has_died;
    // It may have completed unheard, and a search does not say how it went.
    let may_be_done =
        (turn.has_gap && turn.end != Some(TurnEnd::Died)) || tool.item["status"].is_null();
    if runs_on {
        ANY
    } else if may_be_done && !is_unapproved {
        &[Stopped, Failed, Declined, Done]
    } else {
        &[Stopped, Failed, Declined]
    }
}

fn is_unapproved(chat: &Chat<'_>, tool: &Tool) -> bool {
    // Another client may have accepted it while the app was away.
    let is_unheard = chat.model.broken_at > tool.began_at && !tool.has_died;
    chat.cards_of(tool).any(|card| card.is_unapproved() && (card.is_answered || !is_unheard))
}

fn is_interrupted(turn: &Turn) -> bool {
    matches!(&turn.end, Some(TurnEnd::Heard(status) | TurnEnd::Read(status)) if status == "interrupted")
}
