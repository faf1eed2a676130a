//! The answer to a request that the script does not have, such as one for a chat's title.

use serde_json::{Map, Value, json};

const TEXT: &str = "A plain answer";

/// It ends the schemas that hold themselves.
const MAX_DEPTH: usize = 12;

/// The most elements or characters that a schema can ask for.
const MAX_LENGTH: u64 = 1000;

/// It is JSON if the request asks for the shape of a schema.
pub(super) fn answer(request: &str) -> String {
    let request: Value = serde_json::from_str(request).unwrap_or_default();
    match &request["text"]["format"]["schema"] {
        Value::Null => TEXT.into(),
        schema => instance(schema, schema, 0).to_string(),
    }
}

/// A value that fits `node`, within the subset of JSON Schema that a model is held to.
fn instance(node: &Value, root: &Value, depth: usize) -> Value {
    let inner = |node| instance(node, root, depth + 1);
    let target = node["$ref"].as_str().and_then(|name| root.pointer(name.strip_prefix('#')?));
    let variant = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| node[key].get(0));
    let limit = |key: &str| node[key].as_u64().map(|limit| limit.min(MAX_LENGTH) as usize);
    if depth > MAX_DEPTH {
        return Value::Null;
    } else if let Some(word) = node.get("const").or(node["enum"].get(0)) {
        return word.clone();
    } else if let Some(other) = target.or(variant) {
        return inner(other);
    }
    match node["type"].as_str().or(node["type"][0].as_str()) {
        Some("array") => vec![inner(&node["items"]); limit("minItems").unwrap_or(0)].into(),
        Some("boolean") => false.into(),
        Some("integer" | "number") => {
            node.get("minimum").or(node.get("maximum")).cloned().unwrap_or(json!(1))
        }
        Some("null") => Value::Null,
        Some("string") => {
            let length = TEXT.len().max(limit("minLength").unwrap_or(0));
            let length = length.min(limit("maxLength").unwrap_or(length));
            String::from_iter(TEXT.chars().cycle().take(length)).into()
        }
        _ => {
            let members = node["properties"].as_object().into_iter().flatten();
            Map::from_iter(members.map(|(key, member)| (key.clone(), inner(member)))).into()
        }
    }
}

#[test]
fn it_has_the_shape_that_is_asked_for() {
    let schema = json!({
        "type": "object",
        "properties": {
            "title": { "type": "string", "maxLength": 7 },
            "tags": { "type": "array", "minItems": 1, "items": { "$ref": "#/$defs/tag" } },
            "rank": { "anyOf": [{ "type": "integer", "minimum": 3 }, { "type": "null" }] },
        },
        "$defs": { "tag": { "enum": ["bug", "idea"] } },
    });
    let text = answer(&json!({ "text": { "format": { "schema": schema } } }).to_string());
    let expected = json!({ "title": "A plain", "tags": ["bug"], "rank": 3 });
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
    assert_eq!(answer("{}"), TEXT);
}
