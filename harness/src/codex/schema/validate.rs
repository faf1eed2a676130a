//! Checks the frames of a recording against a schema.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use anyhow::{Result, anyhow};
use codex_projection::{Frame, Record, surface::Direction};
use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};
use serde_json::Value;

use super::{MethodSchema, Schema};
use crate::platform::terminal::shorten;
use crate::protocol::{Exchanges, PairedFrame};

/// A frame that its schema does not allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    /// The index of its record.
    pub record: usize,
    /// Its method, or that of the request that it answers.
    pub method: String,
    /// A JSON pointer to the value at fault. None if the schema lacks the method.
    pub pointer: Option<String>,
    /// What is wrong.
    pub message: String,
    /// The kind of wrong that it is.
    pub flaw: Flaw,
}

/// The kinds of difference from a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A method or a field that the schema lacks.
    Extra,
    /// A value of the wrong JSON type, other than null.
    Type,
    /// Anything else, such as a missing field or an unknown value. Versions differ in these.
    Other,
}

/// Validates frames. It compiles each method's schema when it first meets it.
pub struct Validator<'a> {
    schema: &'a Schema,
    methods: HashMap<String, Vec<MethodSchema>>,
    open: Exchanges,
}

impl<'a> Validator<'a> {
    /// A validator for frames of the version that `schema` describes.
    pub fn new(schema: &'a Schema) -> Self {
        let mut methods: HashMap<_, Vec<_>> = HashMap::new();
        for method in schema.methods() {
            methods.entry(method.name.clone()).or_default().push(method);
        }
        Self { schema, methods, open: Exchanges::default() }
    }

    /// Checks every request, notification and result.
    pub fn check(&mut self, records: &[Record<'_>]) -> Result<Vec<Invalid>> {
        self.forget_requests();
        let mut found = Vec::new();
        for (index, record) in records.iter().enumerate() {
            found.extend(self.check_next(index, record)?);
        }
        Ok(found)
    }

    /// Ends a stream, so that another can follow.
    pub fn forget_requests(&mut self) {
        self.open.0.clear();
    }

    /// Checks the next record of a stream, which has this index.
    pub fn check_next(&mut self, index: usize, record: &Record<'_>) -> Result<Vec<Invalid>> {
        let Some(paired) = self.open.take(index, record) else { return Ok(Vec::new()) };
        self.check_one(&paired, &record.json().unwrap_or_default())
    }

    pub(crate) fn method(&self, direction: Direction, name: &str) -> Option<&MethodSchema> {
        self.methods.get(name)?.iter().find(|method| method.direction == direction)
    }

    /// The pointers to the members of a frame's payload that its schema allows, and does not have.
    pub(crate) fn unknown_fields(&self, paired: &PairedFrame<'_>, json: &Value) -> Vec<String> {
        let payload = self.method(paired.direction(), paired.method_name()).map(|method| {
            match paired.frame {
                Frame::Response { .. } => ("result", &method.result),
                _ => ("params", &method.params),
            }
        });
        let Some((key, Some(definition))) = payload else { return Vec::new() };
        self.schema.unknown_fields(definition, &json[key], &format!("/{key}"))
    }

    /// `json` is the frame as a tree, or null if it is nested too deeply for one.
    pub(crate) fn check_one(&self, paired: &PairedFrame<'_>, json: &Value) -> Result<Vec<Invalid>> {
        let name = paired.method_name();
        let from = paired.from;
        let invalid = |pointer, message, flaw| Invalid {
            record: paired.at,
            method: name.into(),
            pointer,
            message,
            flaw,
        };
        let (pointer, prefix) = match (&paired.frame, self.method(paired.direction(), name)) {
            (Frame::Response { outcome: Err(_), .. }, _) => return Ok(Vec::new()),
            (Frame::Response { .. }, method) => {
                let result = method.and_then(|method| method.result.as_ref());
                (result.and_then(|name| Some(self.schema.definition(name)?.0)), "/result")
            }
            (_, Some(method)) => (Some(method.pointer.clone()), ""),
            (_, None) => {
                let kind = if paired.is_request_of(from) { "request" } else { "notification" };
                let message = format!("the schema has no such {kind} of the {from}");
                return Ok(vec![invalid(None, message, Flaw::Extra)]);
            }
        };
        let Some(pointer) = pointer else { return Ok(Vec::new()) };
        if json.is_null() {
            return Ok(Vec::new());
        }
        let validator = self.compile(pointer)?;
        let value = json.pointer(prefix).unwrap_or(json);
        let mut found = Vec::new();
        if !validator.is_valid(value) {
            for error in validator.iter_errors(value) {
                causes(&error, &mut |pointer, message, flaw| {
                    found.push(invalid(Some(format!("{prefix}{pointer}")), message, flaw))
                });
            }
        }
        Ok(found)
    }

    fn compile(&self, pointer: String) -> Result<Arc<jsonschema::Validator>> {
        let mut compiled = self.schema.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if !compiled.contains_key(&pointer) {
            let root = self.schema.part(&pointer);
            let validator = jsonschema::draft7::new(&root)
                .map_err(|error| anyhow!("bad schema at {pointer}: {error}"))?;
            compiled.insert(pointer.clone(), validator.into());
        }
        Ok(compiled[&pointer].clone())
    }
}

/// Reports an error. In a union, it reports those of the variant that the value was meant to be.
fn causes(error: &ValidationError<'_>, report: &mut impl FnMut(String, String, Flaw)) {
    let place = error.instance_path().to_string();
    let value = &**error.instance();
    let shown = || shorten(&value.to_string(), 60);
    let mistyped = if value.is_null() { Flaw::Other } else { Flaw::Type };
    let variants = match error.kind() {
        Kind::OneOfNotValid { context } | Kind::AnyOf { context } => context,
        Kind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            return report(format!("{place}/{name}"), format!("`{name}` is missing"), Flaw::Other);
        }
        kind => {
            let flaw = match kind {
                Kind::AdditionalProperties { .. } => Flaw::Extra,
                Kind::Type { .. } => mistyped,
                _ => Flaw::Other,
            };
            return report(place, shorten(&error.masked_with(shown()).to_string(), 200), flaw);
        }
    };
    let tag = format!("{place}/type");
    let any_at = |errors: &[ValidationError<'_>], at: &str, is_it: fn(&Kind) -> bool| {
        errors.iter().any(|error| error.instance_path().as_str() == at && is_it(error.kind()))
    };
    let is_literal = |kind: &Kind| matches!(kind, Kind::Enum { .. } | Kind::Constant { .. });
    let typed: Vec<_> = variants
        .iter()
        .filter(|errors| !any_at(errors, &place, |kind| matches!(kind, Kind::Type { .. })))
        .collect();
    let meant = typed
        .iter()
        .filter(|errors| !any_at(errors, &tag, is_literal) && !any_at(errors, &place, is_literal));
    match meant.min_by_key(|errors| errors.len()) {
        Some(errors) => errors.iter().for_each(|error| causes(error, report)),
        None if typed.is_empty() => {
            report(place, format!("{} has the wrong type", shown()), mistyped)
        }
        None => {
            let (place, value) = value.get("type").map_or((place, value), |value| (tag, value));
            let shown = shorten(&value.to_string(), 60);
            report(place, format!("{shown} is not a known value"), Flaw::Other)
        }
    }
}
