//! A *spot* is a place in a request and a kind of value there, such as `/params/input/*<text>/text null`.
//! What codex does with one request then says what it does with all that have the same spot.

use serde_json::Value;

/// A key, as a part of a JSON pointer.
pub fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// `root`, and the pointer to everything in the value there.
pub fn pointers(request: &Value, root: &str) -> Vec<String> {
    let keys: Vec<_> = match request.pointer(root) {
        Some(Value::Object(members)) => members.keys().map(|key| escaped(key)).collect(),
        Some(Value::Array(elements)) => {
            (0..elements.len()).map(|index| index.to_string()).collect()
        }
        _ => Vec::new(),
    };
    let inner = keys.into_iter().flat_map(|key| pointers(request, &format!("{root}/{key}")));
    [root.to_owned()].into_iter().chain(inner).collect()
}

/// The place that `pointer` stands for: any element of a list is `*`, and a variant has its tag.
pub fn place(request: &Value, pointer: &str) -> String {
    let mut place = String::new();
    let mut parent = request;
    for key in pointer.split('/').skip(1) {
        if let Some(tag) = parent["type"].as_str()
            && key != "type"
        {
            place += &format!("<{tag}>");
        }
        place += &format!("/{}", if parent.is_array() { "*" } else { key });
        parent = parent.pointer(&format!("/{key}")).unwrap_or(&Value::Null);
    }
    place
}

/// The spots of the value at `pointer`: its kind, then its word if it has one, then `set` unless it is nothing.
pub fn sites_at(request: &Value, pointer: &str) -> Vec<String> {
    let value = request.pointer(pointer);
    let place = place(request, pointer);
    let kind = value.map_or("missing", kind);
    let mut spots = vec![format!("{place} {kind}")];
    if let Some(word) = value.and_then(word) {
        spots.push(format!("{place} '{word}'"));
    }
    if !["missing", "null", "false", "[]", "{}"].contains(&kind) {
        spots.push(format!("{place} set"));
    }
    spots
}

/// A string itself, or the tag or the only key that names a variant.
pub fn word(value: &Value) -> Option<&str> {
    let only_key =
        || value.as_object().filter(|members| members.len() == 1)?.keys().next().map(|key| &**key);
    value.as_str().or(value["type"].as_str()).or_else(only_key).filter(|word| word.len() < 64)
}

pub fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(true) => "true",
        Value::Bool(false) => "false",
        Value::Number(number) if number.is_f64() => "fraction",
        Value::Number(number) => match number.as_u64().map(u32::try_from) {
            None => "negative",
            Some(Err(_)) => "huge",
            Some(Ok(_)) => "number",
        },
        Value::String(text) if text.is_empty() => "empty",
        Value::String(text) if is_absolute(text) => "path",
        Value::String(text) if text.contains(":/") => "url",
        Value::String(text) if uuid::Uuid::try_parse(text).is_ok() => "uuid",
        Value::String(_) => "text",
        Value::Array(elements) if elements.is_empty() => "[]",
        Value::Array(_) => "array",
        Value::Object(members) if members.is_empty() => "{}",
        Value::Object(_) => "object",
    }
}

/// On any system, since a recording may be from another than this one.
fn is_absolute(path: &str) -> bool {
    matches!(
        path.as_bytes(),
        [b'/' | b'~', ..] | [b'\\', b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]
    )
}
