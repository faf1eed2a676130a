//! An MCP server for scenarios. Its tool `ask` asks the user, which provokes an elicitation, and
//! `tell` only answers.

use std::io::{self, Read, Write};

use codex_projection::wire::MAX_FRAME_BYTES;
use serde_json::{Value, json};

use crate::protocol::lines;

/// Serves on stdio until EOF.
pub fn serve() -> io::Result<()> {
    let mut waiting_call = Value::Null;
    for line in lines::of(MAX_FRAME_BYTES, |buffer| io::stdin().read(buffer)) {
        let frame: Value = serde_json::from_slice(&line?)?;
        let id = &frame["id"];
        let mut reply = match frame["method"].as_str() {
            Some("initialize") => json!({ "id": id, "result": {
                "protocolVersion": frame["params"]["protocolVersion"],
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "asker", "version": "1" },
            }}),
            Some("tools/list") => json!({ "id": id, "result": { "tools": [{
                "name": "ask",
                "description": "Asks the user.",
                "inputSchema": { "type": "object", "properties": {} },
                // Or codex would ask for approval of the call first.
                "annotations": { "readOnlyHint": true },
            }, {
                "name": "tell",
                "description": "Answers at once.",
                "inputSchema": { "type": "object", "properties": {} },
            }]}}),
            Some("tools/call") if frame["params"]["name"] == "tell" => {
                json!({ "id": id, "result": { "content": [{ "type": "text", "text": "Told." }] } })
            }
            Some("tools/call") => {
                waiting_call = id.clone();
                let form =
                    json!({ "type": "object", "properties": { "colour": { "type": "string" } } });
                let params = json!({ "message": "Which colour?", "requestedSchema": form });
                json!({ "id": "question", "method": "elicitation/create", "params": params })
            }
            None => {
                let text = frame["result"]["action"].as_str().unwrap_or("error");
                json!({ "id": waiting_call, "result": { "content": [{ "type": "text", "text": text }] } })
            }
            Some(_) if id.is_null() => continue,
            Some(_) => {
                json!({ "id": id, "error": { "code": -32601, "message": "method not found" } })
            }
        };
        reply["jsonrpc"] = "2.0".into();
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}
