//! The members of a payload that its schema does not have. Codex passes over them, so a misspelt
//! one fails silently.

use serde_json::Value;

use super::shape::{alternatives, literals};
use super::{Schema, referenced};
use crate::codex::param_site::escaped;

impl Schema {
    /// Their pointers, in a `value` that is at `pointer` and is of the definition `name`.
    pub(super) fn unknown_fields(&self, name: &str, value: &Value, pointer: &str) -> Vec<String> {
        let mut found = Vec::new();
        let own = self.definition(name).map(|(_, own)| own);
        self.collect_unknown(own.into_iter().collect(), value, pointer, &mut found);
        found
    }

    /// A member is known if any of the schemas that may describe its object has it.
    fn collect_unknown(
        &self,
        schemas: Vec<&Value>,
        value: &Value,
        pointer: &str,
        found: &mut Vec<String>,
    ) {
        let schemas = self.possible(schemas, value);
        let is_nested = |value: &Value| value.is_object() || value.is_array();
        for (index, element) in value.as_array().into_iter().flatten().enumerate() {
            if is_nested(element) {
                let items = schemas.iter().filter_map(|schema| schema.get("items")).collect();
                self.collect_unknown(items, element, &format!("{pointer}/{index}"), found);
            }
        }
        // A closed object's are the validator's to report.
        let lists_all = schemas.iter().any(|schema| schema["properties"].is_object())
            && schemas.iter().all(|schema| schema.get("additionalProperties").is_none());
        for (key, member) in value.as_object().into_iter().flatten() {
            let fields = schemas.iter().filter_map(|schema| {
                schema["properties"].get(key).or(schema.get("additionalProperties"))
            });
            let place = || format!("{pointer}/{}", escaped(key));
            let fields: Vec<_> = fields.collect();
            if fields.is_empty() && lists_all {
                found.push(place());
            } else if !fields.is_empty() && is_nested(member) {
                self.collect_unknown(fields, member, &place(), found);
            }
        }
    }

    /// `schemas` with what they refer to, and their variants but for those that a tag rules out.
    pub(super) fn possible<'a>(
        &'a self,
        mut schemas: Vec<&'a Value>,
        value: &Value,
    ) -> Vec<&'a Value> {
        let fits = |variant: &&Value| {
            let mut fields = variant["properties"].as_object().into_iter().flatten();
            !fields.any(|(key, field)| {
                literals(field).count() == 1
                    && value.get(key).is_some_and(|tag| field["enum"][0] != *tag)
            })
        };
        let mut next = 0;
        while let Some(schema) = schemas.get(next).copied() {
            let target = referenced(schema).and_then(|name| Some(self.definition(name)?.1));
            for inner in alternatives(schema).filter(fits).chain(target) {
                // A definition can refer to itself.
                if !schemas.iter().any(|other| std::ptr::eq(*other, inner)) {
                    schemas.push(inner);
                }
            }
            next += 1;
        }
        schemas
    }
}
