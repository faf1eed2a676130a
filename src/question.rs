//! The requests that wait on the user or on a tool, and the shape of each one's reply (APR-7).

use serde::Deserialize;
use serde_json::{Map, Value, json};

/// What to answer. Each becomes the reply shape of the request's own method.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Decision {
    /// Go ahead. It grants the permissions asked for, picks each question's first option, and
    /// reports a tool call as a success with no output.
    Accept,
    /// Do not, and carry on with the turn.
    Decline,
    /// Do not, and stop. Where a method has no such reply, this is [`Decision::Decline`].
    Cancel,
    /// Exactly this `result`: a form's content, a tool's output, a rarer decision.
    Result(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Question {
    Command,
    FileChange,
    Permissions,
    UserInput,
    Elicitation,
    ToolCall,
    LegacyCommand,
    LegacyPatch,
}

impl Question {
    const ALL: [Self; 8] = [
        Self::Command,
        Self::FileChange,
        Self::Permissions,
        Self::UserInput,
        Self::Elicitation,
        Self::ToolCall,
        Self::LegacyCommand,
        Self::LegacyPatch,
    ];

    pub fn of_method(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|question| question.method() == method)
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Command => "item/commandExecution/requestApproval",
            Self::FileChange => "item/fileChange/requestApproval",
            Self::Permissions => "item/permissions/requestApproval",
            Self::UserInput => "item/tool/requestUserInput",
            Self::Elicitation => "mcpServer/elicitation/request",
            Self::ToolCall => "item/tool/call",
            Self::LegacyCommand => "execCommandApproval",
            Self::LegacyPatch => "applyPatchApproval",
        }
    }

    /// Whether `serverRequest/resolved` follows an answer (APR-2).
    pub fn is_confirmed(self) -> bool {
        !matches!(self, Self::ToolCall | Self::LegacyCommand | Self::LegacyPatch)
    }

    /// The `result` for a request with these `params`.
    pub fn reply(self, params: &Value, decision: &Decision) -> Value {
        let (word, legacy_word) = match decision {
            Decision::Result(result) => return result.clone(),
            Decision::Accept => ("accept", "approved"),
            Decision::Decline => ("decline", "denied"),
            Decision::Cancel => ("cancel", "abort"),
        };
        let accept = *decision == Decision::Accept;
        match self {
            Self::Command | Self::FileChange => json!({ "decision": word }),
            Self::LegacyCommand | Self::LegacyPatch => json!({ "decision": legacy_word }),
            Self::Elicitation => json!({ "action": word, "content": accept.then(Map::new) }),
            Self::ToolCall => json!({ "contentItems": [], "success": accept }),
            Self::Permissions => {
                let granted = params["permissions"].as_object().filter(|_| accept);
                json!({ "permissions": granted.cloned().unwrap_or_default() })
            }
            Self::UserInput => {
                let questions = params["questions"].as_array().filter(|_| accept);
                let answers = questions.into_iter().flatten().filter_map(|question| {
                    let first = question["options"][0]["label"].as_str()?;
                    Some((question["id"].as_str()?.to_owned(), json!({ "answers": [first] })))
                });
                json!({ "answers": answers.collect::<Map<_, _>>() })
            }
        }
    }
}
