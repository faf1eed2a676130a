//! The parts of a schema that some recordings use.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use codex_projection::{Frame, Record, Side};
use serde_json::Value;

use super::shape::{Shape, join};
use super::{Change, MethodSchema, Schema};
use crate::protocol::exchanges;
use crate::protocol::payload::tree;

pub struct Usage<'a> {
    schema: &'a Schema,
    known: Vec<MethodSchema>,
    shapes: HashMap<String, Rc<Shape>>,
    methods: BTreeSet<String>,
    /// What the client wrote, and what codex did.
    sent: Places,
    received: Places,
    /// The definitions that a null of codex stood in place of.
    absent: BTreeSet<String>,
}

/// Definitions, and the fields, variants and words in them, under the names that a [`Change`] has.
#[derive(Default)]
struct Places {
    /// With how often each was there.
    present: HashMap<String, usize>,
    null: HashSet<String>,
}

impl Places {
    fn count(&self, place: &str) -> usize {
        self.present.get(place).copied().unwrap_or(0)
    }

    fn has(&self, place: &str) -> bool {
        self.count(place) > 0
    }
}

impl<'a> Usage<'a> {
    pub fn of(schema: &'a Schema) -> Self {
        Self {
            schema,
            known: schema.methods(),
            shapes: HashMap::new(),
            methods: BTreeSet::new(),
            sent: Places::default(),
            received: Places::default(),
            absent: BTreeSet::new(),
        }
    }

    pub fn take(&mut self, records: &[Record<'_>]) {
        for paired in exchanges(records).filter(|paired| !paired.method_name().is_empty()) {
            self.methods.insert(paired.method_name().into());
            let is_it = |one: &&MethodSchema| {
                one.direction == paired.direction() && one.name == paired.method_name()
            };
            let Some(method) = self.known.iter().find(is_it) else { continue };
            let (definition, payload) = match &paired.frame {
                Frame::Request { params, .. } | Frame::Notification { params, .. } => {
                    (&method.params, params)
                }
                Frame::Response { outcome: Ok(result), .. } => (&method.result, result),
                Frame::Response { .. } => continue,
            };
            if let Some(definition) = definition.clone() {
                self.visit(paired.from, &definition, "", &tree(payload), 0);
            }
        }
    }

    pub fn methods(&self) -> &BTreeSet<String> {
        &self.methods
    }

    pub fn has_method(&self, name: &str) -> bool {
        self.methods.contains(name)
    }

    pub fn has_sent(&self) -> bool {
        !self.sent.present.is_empty()
    }

    pub fn has_place(&self, place: &str) -> bool {
        self.sent.has(place) || self.received.has(place)
    }

    /// Whether the client of the recordings can meet a change away from this schema.
    pub fn meets(&mut self, change: &Change) -> bool {
        let name = &*change.name;
        let parent = name.rsplit_once('.').map_or(name, |(parent, _)| parent);
        let sent = &self.sent;
        let received = &self.received;
        // What breaks a client in one direction is nothing to one that has it only in the other.
        let (in_sent, in_received) = match (change.kind, change.change) {
            // A new optional param is nothing to a client that does not send it.
            ("field", "added") if !change.breaking => (false, true),
            _ if !change.breaking => (true, true),
            ("value", "removed") | ("field", "added") => (true, false),
            ("value", _) | (_, "optional") => (false, true),
            _ => (true, true),
        };
        match (change.kind, change.change) {
            // Any client can be asked, and one that does not reply hangs.
            ("method", "added") => change.breaking,
            ("method", _) => self.has_method(name),
            ("value", "removed") => {
                let word = join(name, &change.detail);
                (in_sent && sent.has(&word)) || (in_received && received.has(&word))
            }
            // A recording in which no turn failed says nothing of which errors a client reads.
            ("value", _) => {
                (in_sent && sent.has(name))
                    || (in_received && (received.has(name) || self.may_get(name)))
            }
            (_, "required") if change.breaking => sent.count(parent) > sent.count(name),
            (_, "added") => (in_sent && sent.has(parent)) || (in_received && received.has(parent)),
            _ => {
                (in_sent && sent.has(name))
                    || (in_received && (received.has(name) || received.null.contains(name)))
            }
        }
    }

    /// Whether `place` is in, or is reached from, a definition that codex has only ever left null.
    fn may_get(&mut self, place: &str) -> bool {
        let wanted = place.split('.').next().unwrap_or(place);
        let mut open =
            Vec::from_iter(self.absent.iter().filter(|name| !self.received.has(name)).cloned());
        let mut reached = BTreeSet::new();
        while let Some(name) = open.pop() {
            if reached.insert(name.clone()) {
                open.extend(self.shape(&name).references.iter().cloned());
            }
        }
        reached.contains(wanted)
    }

    fn shape(&mut self, name: &str) -> Rc<Shape> {
        self.shapes.entry(name.into()).or_insert_with(|| self.schema.shape(name).into()).clone()
    }

    fn places(&mut self, from: Side) -> &mut Places {
        if from == Side::Client { &mut self.sent } else { &mut self.received }
    }

    fn mark(&mut self, from: Side, definition: &str, path: &str) {
        *self.places(from).present.entry(join(definition, path)).or_default() += 1;
    }

    /// `hops` counts the definitions that were entered for this one value, which ends a cycle of them.
    fn visit(&mut self, from: Side, definition: &str, path: &str, value: &Value, hops: usize) {
        let shape = self.shape(definition);
        let links = shape.links.iter().filter(|(at, _)| at == path).map(|(_, name)| name);
        if value.is_null() {
            self.places(from).null.insert(join(definition, path));
            if from == Side::Server {
                self.absent.extend(links.cloned());
            }
            return;
        }
        if let Value::Array(elements) = value {
            if elements.is_empty() {
                self.mark(from, definition, path);
            }
            return elements.iter().for_each(|one| self.visit(from, definition, path, one, hops));
        }
        self.mark(from, definition, path);
        let is_map = shape.maps.contains(path);
        if !is_map && hops < 8 {
            for name in links {
                self.visit(from, name, "", value, hops + 1);
            }
        }
        let mut words =
            shape.tags.iter().map(|tag| &value[tag]).chain([value]).filter_map(Value::as_str);
        let variant = words.find(|word| shape.values.contains(&(path.into(), (*word).into())));
        variant.iter().for_each(|word| self.mark(from, definition, &join(path, word)));
        for (key, member) in value.as_object().into_iter().flatten() {
            let inner =
                variant.iter().map(|word| join(&join(path, word), key)).chain([join(path, key)]);
            match inner.into_iter().find(|inner| shape.has(inner)) {
                Some(inner) => self.visit(from, definition, &inner, member, 0),
                None if is_map => shape
                    .links
                    .iter()
                    .filter(|(at, _)| at == path)
                    .for_each(|(_, name)| self.visit(from, name, "", member, 0)),
                None => {}
            }
        }
    }
}
