//! The places in a payload where a newer codex may put something new.

use serde_json::Value;

use super::shape::{alternatives, literals};
use super::{Schema, referenced};

/// A JSON pointer, and what the schema lets grow there.
pub(crate) enum ExtensionPoint {
    /// An object that can gain a field.
    Object(String),
    /// A value of the enum with this name, or a null that could be one.
    Enum(String, String),
}

impl Schema {
    /// The openings in `value`, which is at `pointer` and is of the definition `name`.
    pub(crate) fn extension_points(
        &self,
        name: &str,
        value: &Value,
        pointer: &str,
        found: &mut Vec<ExtensionPoint>,
    ) {
        let Some((_, definition)) = self.definition(name) else { return };
        if !value.is_object() && !self.words(name).is_empty() {
            found.push(ExtensionPoint::Enum(pointer.into(), name.into()));
        } else {
            self.descend(definition, value, pointer, found);
        }
    }

    /// The strings that a definition allows, if it lists them.
    pub(crate) fn words(&self, name: &str) -> Vec<&str> {
        let definition = self.definition(name).map(|(_, definition)| definition);
        definition
            .into_iter()
            .flat_map(|own| alternatives(own).chain([own]))
            .flat_map(literals)
            .collect()
    }

    fn descend(
        &self,
        schema: &Value,
        value: &Value,
        pointer: &str,
        found: &mut Vec<ExtensionPoint>,
    ) {
        if let Some(name) = referenced(schema) {
            return self.extension_points(name, value, pointer, found);
        }
        let is_meant = |variant: &&Value| {
            let mut required =
                variant["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let tag = literals(&variant["properties"]["type"]).next();
            required.all(|key| value.get(key).is_some())
                && tag.is_none_or(|tag| value["type"] == tag)
        };
        if let Some(variant) = alternatives(schema).find(is_meant) {
            self.descend(variant, value, pointer, found);
        }
        for (index, element) in value.as_array().into_iter().flatten().enumerate() {
            self.descend(&schema["items"], element, &format!("{pointer}/{index}"), found);
        }
        if let (Some(fields), Some(members)) = (schema["properties"].as_object(), value.as_object())
        {
            if schema["additionalProperties"] != false {
                found.push(ExtensionPoint::Object(pointer.into()));
            }
            for (key, member) in members {
                let field = fields.get(key).into_iter();
                field.for_each(|field| {
                    self.descend(field, member, &format!("{pointer}/{key}"), found)
                });
            }
        }
    }
}
