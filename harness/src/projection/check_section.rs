//! Holds a reducer to a scenario's `check` section, as if a driver had read its projection.

use serde_json::Value;

use super::rows::list;
use crate::case::{DriverResult, TurnStatus};

/// How the first root's last turn ended, and that root's finished replies. None while it runs.
pub fn outcome(projection: &Value) -> Option<DriverResult> {
    let session = &projection["sessions"][0];
    let own = |table| list(session, table).iter().filter(|row| row["thread"] == session["thread"]);
    let status = match own("turns").next_back().map(|turn| turn["phase"].as_str()) {
        None => TurnStatus::Error,
        Some(Some("completed")) => TurnStatus::Completed,
        Some(Some("failed")) => TurnStatus::Failed,
        Some(Some("canceled")) => TurnStatus::Interrupted,
        Some(_) => return None,
    };
    let replies = own("messages")
        .filter(|row| row["status"] == "completed" && row["detail"]["phase"] != "commentary");
    let replies = replies.filter(|row| row["kind"] == "agentMessage" || row["kind"] == "plan");
    let replies: Vec<_> = replies.filter_map(|row| row["text"].as_str()).collect();
    Some(DriverResult { status, text: Some(replies.join("\n")) })
}
