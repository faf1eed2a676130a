//! Values that a schema allows: the least one, and one that reaches each place in it.

use serde_json::{Value, json};

use super::shape::alternatives;
use super::{Schema, referenced};

/// An id in codex's form that names nothing.
pub const NO_SUCH_ID: &str = "01900000-0000-7000-8000-000000000000";

/// How many members deep the places go. It ends the definitions that hold themselves.
const MAX_DEPTH: usize = 6;

pub struct Sampler<'a> {
    pub schema: &'a Schema,
    /// What stands wherever a path must. A request can write to it.
    pub path: &'a str,
    /// Whether a list has an element, or is empty.
    pub fills_lists: bool,
}

impl Sampler<'_> {
    /// The least value of a definition.
    pub fn least(&self, definition: &str) -> Value {
        self.of(&json!({ "$ref": definition }), 0).swap_remove(0).1
    }

    /// The least value first. Then, for each member, variant and word, its pointer and a value that has it.
    pub fn places(&self, definition: &str) -> Vec<(String, Value)> {
        self.of(&json!({ "$ref": definition }), MAX_DEPTH)
    }

    /// It is never empty.
    fn of(&self, node: &Value, depth: usize) -> Vec<(String, Value)> {
        let whole =
            |values: &[Value]| values.iter().map(|value| (String::new(), value.clone())).collect();
        let kind = node["type"].as_str().or(node["type"][0].as_str());
        let variants: Vec<_> =
            alternatives(node).filter(|variant| variant["type"] != "null").collect();
        match (referenced(node), node["enum"].as_array(), kind) {
            (Some("AbsolutePathBuf"), ..) => whole(&[json!(self.path)]),
            (Some("PathUri"), ..) => whole(&[json!(format!("file://{}", self.path))]),
            (Some("ThreadId"), ..) => whole(&[json!(NO_SUCH_ID)]),
            (Some(name), ..) => {
                self.of(self.schema.definition(name).map_or(&Value::Null, |(_, node)| node), depth)
            }
            (_, Some(words), _) if !words.is_empty() => whole(words),
            _ if node["properties"].is_object() || kind == Some("object") => {
                self.object(node, &variants, depth)
            }
            _ if !variants.is_empty() => variants
                .iter()
                .take(if depth == 0 { 1 } else { usize::MAX })
                .flat_map(|variant| self.of(variant, depth))
                .collect(),
            (.., Some("array")) if depth == 0 && !self.fills_lists => whole(&[json!([])]),
            (.., Some("array")) => {
                let elements = self.of(&node["items"], depth);
                let mut places: Vec<_> = whole(&[json!([elements[0].1]), json!([])]);
                places.extend(
                    elements.into_iter().map(|(at, element)| (format!("/0{at}"), json!([element]))),
                );
                places
            }
            (.., Some("boolean")) => whole(&[json!(false), json!(true)]),
            (.., Some("integer" | "number")) => whole(&[json!(1)]),
            (.., Some("null")) => whole(&[Value::Null]),
            _ => whole(&[json!("x")]),
        }
    }

    fn object(&self, node: &Value, variants: &[&Value], depth: usize) -> Vec<(String, Value)> {
        let with = |base: &Value, more: &Value| {
            let members = [base, more].into_iter().filter_map(Value::as_object).flatten();
            Value::Object(members.map(|(key, value)| (key.clone(), value.clone())).collect())
        };
        let required = node["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let own = required
            .map(|key| (key.to_owned(), self.of(&node["properties"][key], 0).swap_remove(0).1));
        let own = Value::Object(own.collect());
        let mut places: Vec<_> = variants
            .iter()
            .flat_map(|variant| self.of(variant, depth))
            .map(|(at, variant)| (at, with(&own, &variant)))
            .collect();
        if places.is_empty() {
            places.push((String::new(), own));
        }
        if depth == 0 {
            return places;
        }
        for (key, member) in node["properties"].as_object().into_iter().flatten() {
            for (at, value) in self.of(member, depth - 1) {
                places.push((format!("/{key}{at}"), with(&places[0].1, &json!({ key: value }))));
            }
        }
        places
    }
}
