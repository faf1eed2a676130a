//! Checks the frames of a recording against a schema.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use codex_projection::{Frame, Record, Side, surface::Direction};
use serde_json::json;

use super::{MethodSchema, Schema};

/// A frame that its schema does not allow.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invalid {
    /// The index of its record.
    pub record: usize,
    /// Its method, or that of the request that it answers.
    pub method: String,
    /// A JSON pointer to the value at fault. None if the schema lacks the method.
    pub pointer: Option<String>,
    /// What is wrong.
    pub message: String,
}

/// Validates frames. It compiles each method's schema when it first meets it.
pub struct Validator<'a> {
    schema: &'a Schema,
    methods: Vec<MethodSchema>,
    compiled: HashMap<String, jsonschema::Validator>,
}

impl<'a> Validator<'a> {
    /// A validator for frames of the version that `schema` describes.
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, methods: schema.methods(), compiled: HashMap::new() }
    }

    /// Checks every request, notification and result.
    pub fn check(&mut self, records: &[Record<'_>]) -> Result<Vec<Invalid>> {
        let mut found = Vec::new();
        let mut results = HashMap::new();
        for (index, record) in records.iter().enumerate() {
            let (Some((from, bytes)), Some(json)) = (record.frame(), record.json()) else {
                continue;
            };
            let Ok(frame) = Frame::parse(bytes) else { continue };
            let mut report = |method: &str, pointer, message| {
                found.push(Invalid { record: index, method: method.to_owned(), pointer, message });
            };
            let by_client = from == Side::Client;
            let (method, pointer, prefix) = match (&frame, frame.method()) {
                (Frame::Response { id, outcome: Ok(_) }, _) => {
                    match results.remove(&(record.conn, !by_client, id.clone())) {
                        Some((method, pointer)) => (method, pointer, "/result"),
                        None => continue,
                    }
                }
                (_, None) => continue,
                (_, Some(name)) => {
                    let direction = match (by_client, matches!(frame, Frame::Request { .. })) {
                        (true, true) => Direction::ClientRequest,
                        (true, false) => Direction::ClientNotification,
                        (false, true) => Direction::ServerRequest,
                        (false, false) => Direction::ServerNotification,
                    };
                    let Some(method) = self
                        .methods
                        .iter()
                        .find(|method| method.direction == direction && method.name == name)
                    else {
                        report(name, None, "the schema has no such method".into());
                        continue;
                    };
                    let result =
                        method.result.as_ref().and_then(|name| self.schema.definition(name));
                    if let (Frame::Request { id, .. }, Some((pointer, _))) = (&frame, result) {
                        results.insert(
                            (record.conn, by_client, id.clone()),
                            (name.to_owned(), pointer),
                        );
                    }
                    (name.to_owned(), method.pointer.clone(), "")
                }
            };
            for error in self.compile(pointer)?.iter_errors(json.pointer(prefix).unwrap_or(&json)) {
                report(
                    &method,
                    Some(format!("{prefix}{}", error.instance_path())),
                    error.to_string(),
                );
            }
        }
        Ok(found)
    }

    fn compile(&mut self, pointer: String) -> Result<&jsonschema::Validator> {
        if !self.compiled.contains_key(&pointer) {
            let root = json!({ "$ref": format!("#{pointer}"), "definitions": self.schema.bundle["definitions"] });
            let validator = jsonschema::draft7::new(&root)
                .map_err(|error| anyhow!("bad schema at {pointer}: {error}"))?;
            self.compiled.insert(pointer.clone(), validator);
        }
        Ok(&self.compiled[&pointer])
    }
}
