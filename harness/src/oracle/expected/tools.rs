//! Holds the rows of `tools` to a chat's items. An app may have a row for each file of a change, one
//! row for several items, and rows of its own.

use std::collections::{BTreeSet, HashMap};

use super::chat::Chat;
use super::subject::{Subject, Words};
use super::tool::ExpectedTool;
use crate::oracle::Violation;
use crate::oracle::model::{Thread, Turn};
use crate::oracle::view::{ToolStatus, ToolView};
use crate::protocol::Rule;

pub struct ExpectedTools {
    pub tools: Vec<ExpectedTool>,
    /// What must have no row here.
    banned: Vec<Ban>,
    /// Nothing is under way, so an app's own rows are not running either.
    is_at_rest: bool,
}

struct Ban {
    subject: Subject,
    /// The id of its item.
    item: String,
    rule: Rule,
}

/// The rows of a view, beside the tools that each names.
struct Rows<'a> {
    expected: &'a ExpectedTools,
    rows: Vec<Row<'a>>,
    /// For each tool, the indexes of the rows that name it.
    naming: Vec<Vec<usize>>,
}

struct Row<'a> {
    view: &'a ToolView,
    words: Words,
    /// The indexes of the tools that it names, and of those that it has been taken for.
    named: Vec<usize>,
    taken_for: Vec<usize>,
}

impl ExpectedTools {
    pub(super) fn of(chat: &Chat<'_>) -> Self {
        let of_turn = |turn: &Turn| {
            Vec::from_iter(
                turn.tools.0.iter().flat_map(|tool| ExpectedTool::all_of(chat, turn, tool)),
            )
        };
        let is_at_rest =
            chat.unstarted().is_none() && !chat.model.threads.values().any(Thread::is_running);
        Self {
            tools: chat.thread.turns.iter().flat_map(of_turn).collect(),
            banned: bans(chat),
            is_at_rest,
        }
    }

    /// The first thing that is wrong.
    pub fn violation(&self, shown: &[ToolView]) -> Option<Violation> {
        if self.are_shown_one_by_one(shown) {
            return None;
        }
        let mut rows = Rows::new(self, shown);
        rows.banned()
            .or_else(|| rows.doubled())
            .or_else(|| rows.take_required())
            .or_else(|| rows.wrong_optional())
            .or_else(|| rows.left_running())
    }

    /// Whether each row is right for the next tool, and no tool that must have one is left over. That spares a
    /// long session the trial of each row with each tool.
    fn are_shown_one_by_one(&self, shown: &[ToolView]) -> bool {
        const FEWEST_ROWS: usize = 32;
        if shown.len() < FEWEST_ROWS {
            return false;
        }
        let mut rows = shown.iter().peekable();
        for tool in &self.tools {
            let is_right = |row: &&ToolView| {
                tool.subject.is_named_by(&Words::of(row.text.as_deref().unwrap_or_default()))
                    && tool.statuses.contains(&row.status)
                    && (tool.is_shown_kind || !self.is_at_rest || row.status != ToolStatus::Running)
                    && row.output.as_deref().and_then(|output| tool.wrong_output(output)).is_none()
            };
            if rows.next_if(is_right).is_none() && tool.is_required {
                return false;
            }
        }
        rows.next().is_none()
    }
}

/// The tools of other threads, and of turns that have been taken back.
fn bans(chat: &Chat<'_>) -> Vec<Ban> {
    let others = chat.model.threads.iter().filter(|(id, _)| *id != chat.thread_id);
    let others = others.map(|(id, thread)| {
        (&thread.turns, if chat.family.contains(id) { Rule::KID_2 } else { Rule::TOOL_1 })
    });
    // The row of a spawn may quote what the child is to do.
    let own = chat.thread.turns.iter().flat_map(|turn| &turn.tools.0);
    let prompts =
        Vec::from_iter(own.filter_map(|tool| tool.item["prompt"].as_str()).map(Words::of));
    let mut banned = Vec::new();
    for (turns, rule) in others.chain([(&chat.thread.undone, Rule::THR_5)]) {
        for tool in turns.iter().flat_map(|turn| &turn.tools.0) {
            // A child's card is in this chat, and may bring a row with it.
            let has_card = rule == Rule::KID_2 && chat.cards_of(tool).next().is_some();
            if !has_card && matches!(tool.kind(), "commandExecution" | "fileChange" | "webSearch") {
                let item = tool.item["id"].as_str().unwrap_or_default();
                let ban = |subject| Ban { subject, item: item.into(), rule };
                banned.extend(Subject::all_of(&tool.item).into_iter().map(ban));
            }
        }
    }
    banned.retain(|ban| !prompts.iter().any(|prompt| ban.subject.is_named_by(prompt)));
    banned
}

impl<'a> Rows<'a> {
    fn new(expected: &'a ExpectedTools, shown: &'a [ToolView]) -> Self {
        let mut naming = vec![Vec::new(); expected.tools.len()];
        let mut rows = Vec::new();
        for (index, view) in shown.iter().enumerate() {
            let words = Words::of(view.text.as_deref().unwrap_or_default());
            let named = Vec::from_iter(
                (0..naming.len()).filter(|tool| expected.tools[*tool].subject.is_named_by(&words)),
            );
            for tool in &named {
                naming[*tool].push(index);
            }
            rows.push(Row { view, words, named, taken_for: Vec::new() });
        }
        Self { expected, rows, naming }
    }

    fn tool(&self, index: usize) -> &'a ExpectedTool {
        &self.expected.tools[index]
    }

    fn banned(&self) -> Option<Violation> {
        let strays = Vec::from_iter(self.rows.iter().filter(|row| row.named.is_empty()));
        let Ban { subject, item, rule } = self.expected.banned.iter().find(|ban| {
            strays.iter().any(|row| ban.subject.is_unmistakably_named_by(&row.words))
        })?;
        let whose = match *rule {
            Rule::KID_2 => "is a child's",
            Rule::THR_5 => "the user has taken back",
            _ => "belongs to another thread",
        };
        let message = format!("there is a row for {}, which {whose}", subject.quoted());
        Some(Violation::in_view(*rule, message).about(item))
    }

    /// Some rows are more than all the tools that they name can account for.
    fn doubled(&self) -> Option<Violation> {
        let mut judged = BTreeSet::new();
        let mut tools = self.expected.tools.iter().zip(&self.naming);
        tools.find_map(|(tool, naming)| {
            if naming.len() < 2 || !tool.is_shown_kind || !judged.insert(naming) {
                return None;
            }
            // A short name may be one of an app's own words, so then only equal rows count.
            let mut groups: HashMap<Option<&Words>, Vec<&Row<'_>>> = HashMap::new();
            for row in naming.iter().map(|index| &self.rows[*index]) {
                if tool.subject.is_unmistakably_named_by(&row.words) {
                    groups.entry(None).or_default().push(row);
                } else if tool.subject.is_surely_named_by(&row.words) {
                    groups.entry(Some(&row.words)).or_default().push(row);
                }
            }
            let is_too_many = |rows: &&Vec<&Row<'_>>| {
                let named = BTreeSet::from_iter(rows.iter().flat_map(|row| &row.named));
                rows.len() > named.into_iter().map(|index| self.tool(*index).subject.parts).sum()
            };
            let count = groups.values().find(is_too_many)?.len();
            let message = format!("{} has too many rows: {count}", tool.subject.quoted());
            Some(about(tool, Rule::TOOL_1, message))
        })
    }

    /// Gives each tool that must have a row the earliest that is right for it.
    fn take_required(&mut self) -> Option<Violation> {
        // For each that has been given one: when it ended, and the row.
        let mut taken: Vec<(Option<u64>, usize)> = Vec::new();
        for (index, tool) in
            self.expected.tools.iter().enumerate().filter(|(_, tool)| tool.is_required)
        {
            // Tools that run side by side may stand in any order.
            let earlier = taken.iter().filter(|(ended_at, _)| *ended_at < Some(tool.began_at));
            let first_row = earlier.map(|(_, row)| *row).max().unwrap_or_default();
            let free = Vec::from_iter(
                self.naming[index].iter().copied().filter(|row| self.is_free_for(*row, index)),
            );
            let mut right = free.iter().copied().filter(|row| self.fault(*row, index).is_none());
            let Some(row) = right.clone().find(|row| *row >= first_row) else {
                let title = tool.subject.quoted();
                return match (free.iter().find(|row| **row >= first_row), right.next()) {
                    (Some(row), _) => self.fault(*row, index),
                    (None, Some(_)) => Some(about(
                        tool,
                        Rule::TOOL_1,
                        format!("the row for {title} is out of order"),
                    )),
                    (None, None) => {
                        Some(about(tool, Rule::TOOL_1, format!("there is no row for {title}")))
                    }
                };
            };
            self.rows[row].taken_for.push(index);
            taken.push((tool.ended_at, row));
        }
        None
    }

    /// A row stands for a command as often as it names it.
    fn is_free_for(&self, row: usize, tool: usize) -> bool {
        let Row { words, taken_for, .. } = &self.rows[row];
        let subject = &self.tool(tool).subject;
        let alike =
            taken_for.iter().filter(|other| self.tool(**other).subject.text == subject.text);
        subject.may_fold || alike.count() < subject.times_named_by(words)
    }

    /// A row that is there by the app's choice must be true all the same.
    fn wrong_optional(&self) -> Option<Violation> {
        let mut rest = self.rows.iter().enumerate().filter(|(_, row)| row.taken_for.is_empty());
        rest.find_map(|(index, row)| {
            if row.named.iter().any(|tool| self.fault(index, *tool).is_none()) {
                return None;
            }
            let is_its = |tool: &&usize| {
                let subject = &self.tool(**tool).subject;
                let is_only_row = self.naming[**tool].len() == 1;
                subject.is_unmistakably_named_by(&row.words)
                    || (is_only_row && subject.is_surely_named_by(&row.words))
            };
            self.fault(index, *row.named.iter().rfind(is_its)?)
        })
    }

    fn left_running(&self) -> Option<Violation> {
        let runs_on = |tool: &ExpectedTool| {
            tool.is_shown_kind && tool.statuses.contains(&ToolStatus::Running)
        };
        if !self.expected.is_at_rest || self.expected.tools.iter().any(runs_on) {
            return None;
        }
        let row = self.rows.iter().find(|row| row.view.status == ToolStatus::Running)?;
        let title = Subject::new(row.view.text.as_deref()).quoted();
        let message = format!("the row for {title} is running, though its turn has ended");
        Some(Violation::in_view(Rule::TOOL_2, message))
    }

    /// What is wrong with a row, if it stands for this tool.
    fn fault(&self, row: usize, tool: usize) -> Option<Violation> {
        let Row { view, words, named, .. } = &self.rows[row];
        let tool = self.tool(tool);
        let title = tool.subject.quoted();
        // A row for several items has one status, and the output of any.
        let companions = named.iter().map(|other| self.tool(*other));
        let companions = Vec::from_iter(companions.filter(|other| {
            other.item != tool.item && other.subject.is_named_beside(&tool.subject, words)
        }));
        if ![tool].iter().chain(&companions).any(|one| one.statuses.contains(&view.status)) {
            let shown = view.status.word();
            let wanted = tool.statuses[0].word();
            let message =
                format!("the row for {title} is {shown}, and must be {wanted}: {}", tool.cause);
            return Some(about(tool, Rule::TOOL_2, message));
        }
        let how = tool.wrong_output(view.output.as_deref()?).filter(|_| companions.is_empty())?;
        Some(about(tool, Rule::TOOL_3, format!("the output of {title} {how}")))
    }
}

fn about(tool: &ExpectedTool, rule: Rule, message: String) -> Violation {
    Violation::in_view(rule, message).about(&tool.item)
}
