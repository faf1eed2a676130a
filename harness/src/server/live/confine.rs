//! Keeps a script's commands and patches in the scratch workspace.
//!
//! A client has many ways to give a thread another folder, and each release adds some. So the model
//! names the folder itself, in every call.

use std::path::Path;

use serde_json::{Value, json};

use crate::case::ModelScript;
use crate::case::model_script::ModelAction;
use crate::protocol::payload::each_string;

const COMMAND_TOOL: &str = "exec_command";

/// How a patch names its files.
const PATCH_HEADS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// `script`, with every relative path taken from `workspace`.
pub(super) fn confined(script: &ModelScript, workspace: &Path) -> ModelScript {
    let mut script = script.clone();
    for response in script.values_mut().flatten() {
        for action in &mut response.0 {
            confine(action, workspace);
        }
    }
    script
}

fn confine(action: &mut ModelAction, workspace: &Path) {
    match action {
        ModelAction::Exec(command) => {
            let args = json!({ "cmd": command, "login": false, "workdir": within(workspace, "") });
            *action = ModelAction::Call { tool: COMMAND_TOOL.into(), args };
        }
        ModelAction::Patch(file) => *file = within(workspace, file),
        ModelAction::Call { tool, args: Value::Object(args) } => {
            let key = match &**tool {
                COMMAND_TOOL => "workdir",
                "view_image" => "path",
                _ => return,
            };
            let path = within(workspace, args.get(key).and_then(Value::as_str).unwrap_or_default());
            args.insert(key.into(), path.into());
        }
        ModelAction::Item(value) | ModelAction::Event(value) => each_string(value, &mut |text| {
            *text = text.split_inclusive('\n').map(|line| patch_line(line, workspace)).collect();
        }),
        _ => {}
    }
}

fn patch_line(line: &str, workspace: &Path) -> String {
    for head in PATCH_HEADS {
        if let Some(file) = line.strip_prefix(head) {
            return format!("{head}{}", within(workspace, file));
        }
    }
    line.into()
}

fn within(workspace: &Path, path: &str) -> String {
    let whole = if path.is_empty() { workspace.into() } else { workspace.join(path) };
    whole.to_string_lossy().into()
}
