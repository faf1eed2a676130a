//! What changed between two schemas, and what of it breaks a client that was written for the old.

use std::collections::{BTreeMap, BTreeSet};

use codex_projection::surface::{self, Direction, FieldRead};
use serde::Serialize;

use super::Schema;
use super::shape::{Field, Shape, join, last};

/// One difference between two schemas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// `method`, `field` or `value`.
    pub kind: &'static str,
    /// `added`, `removed`, `required`, `optional` or `retyped`.
    pub change: &'static str,
    /// The method, or the definition and the path inside it.
    pub name: String,
    /// The method's direction, the enum value, or the field's types.
    pub detail: String,
    /// Whether a client that works with the old schema can fail with the new.
    pub breaking: bool,
    /// Why it can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<&'static str>,
    /// Whether the reference reducer acts on the method, or reads the field or the value.
    pub reducer_reads: bool,
}

/// Who writes values of a definition.
#[derive(Clone, Copy, Default)]
struct Flow {
    from_client: bool,
    from_server: bool,
}

impl Flow {
    /// `why`, if codex sends the value. Otherwise the change breaks nothing in that direction.
    fn if_received(self, why: &'static str) -> Option<&'static str> {
        if self.from_server { Some(why) } else { None }
    }

    /// The same, if the client sends it.
    fn if_sent(self, why: &'static str) -> Option<&'static str> {
        if self.from_client { Some(why) } else { None }
    }

    fn may_lack(self) -> Option<&'static str> {
        self.if_received("codex may leave it out")
    }
}

/// Every change: the breaking ones first, and among those the ones that the reducer reads.
pub fn drift(old: &Schema, new: &Schema) -> Vec<Change> {
    let mut changes = method_changes(old, new);
    let before = reachable(old);
    let after = reachable(new);
    let reads = Reads::among(before.iter().chain(&after).map(|(name, (shape, _))| (name, shape)));
    for (name, (old, flow)) in &before {
        if let Some((new, _)) = after.get(name) {
            let definition = Definition { name, old, new, flow: *flow, reads: &reads };
            changes.extend(definition.value_changes());
            changes.extend(definition.field_changes());
        }
    }
    // An unknown value is the gentlest kind of break, so it comes after the others.
    changes
        .sort_by_key(|change| (!change.breaking, change.change == "added", !change.reducer_reads));
    changes
}

/// What the reference reducer reads.
struct Reads {
    fields: Vec<FieldRead>,
    /// Those that the fields hold.
    definitions: BTreeSet<String>,
}

impl Reads {
    fn among<'a>(shapes: impl Iterator<Item = (&'a String, &'a Shape)>) -> Self {
        let mut reads = Self { fields: surface::fields_read(), definitions: BTreeSet::new() };
        for (name, shape) in shapes {
            for (path, field) in &shape.fields {
                if reads.has_field(name, path) {
                    reads.definitions.extend(field.references.iter().cloned());
                }
            }
        }
        reads
    }

    fn has_field(&self, definition: &str, path: &str) -> bool {
        self.fields
            .iter()
            .any(|read| read.field == last(path) && read.definitions.contains(&definition))
    }
}

/// A definition that both schemas have.
struct Definition<'a> {
    name: &'a str,
    old: &'a Shape,
    new: &'a Shape,
    flow: Flow,
    reads: &'a Reads,
}

/// What became of a field or a value. The members are those of a [`Change`].
struct Edit {
    change: &'static str,
    detail: String,
    why: Option<&'static str>,
}

impl Edit {
    fn new(change: &'static str, detail: String, why: Option<&'static str>) -> Self {
        Self { change, detail, why }
    }
}

impl Definition<'_> {
    fn value_changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for entry @ (path, value) in self.old.values.symmetric_difference(&self.new.values) {
            if !self.is_in_both(path) {
                continue;
            }
            let edit = if self.new.values.contains(entry) {
                Edit::new("added", value.clone(), self.flow.if_received("a closed enum rejects it"))
            } else {
                Edit::new("removed", value.clone(), self.flow.if_sent("codex refuses it"))
            };
            changes.push(self.change("value", path, edit));
        }
        changes
    }

    fn field_changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for path in BTreeSet::from_iter(self.old.fields.keys().chain(self.new.fields.keys())) {
            let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
            if !self.is_in_both(parent) {
                continue;
            }
            if !self.has_moved_into_variants(path) {
                let edits =
                    field_edits(self.old.fields.get(path), self.new.fields.get(path), self.flow);
                changes.extend(edits.into_iter().map(|edit| self.change("field", path, edit)));
            } else if !self.new.tags.contains(path) {
                let edit = Edit::new("optional", "in some variants".into(), self.flow.may_lack());
                changes.push(self.change("field", path, edit));
            }
        }
        changes
    }

    /// What is inside a variant or a field that came or went is no change of its own.
    fn is_in_both(&self, path: &str) -> bool {
        path.is_empty() || (self.old.has(path) && self.new.has(path))
    }

    /// In a definition that has become a union, a field can live on in some variants.
    fn has_moved_into_variants(&self, path: &str) -> bool {
        !path.contains('.')
            && !self.new.fields.contains_key(path)
            && self.new.variants().next().is_some()
            && self.new.has_field(path, None)
    }

    fn change(&self, kind: &'static str, path: &str, edit: Edit) -> Change {
        let Edit { change, detail, why } = edit;
        let reducer_reads = if kind == "value" && path.is_empty() {
            self.reads.definitions.contains(self.name)
        } else {
            self.reads.has_field(self.name, path)
        };
        let name = join(self.name, path);
        Change { kind, change, name, detail, breaking: why.is_some(), why, reducer_reads }
    }
}

fn method_changes(old: &Schema, new: &Schema) -> Vec<Change> {
    let [old, new] = [old, new].map(|schema| {
        schema
            .methods()
            .into_iter()
            .map(|method| (method.direction, method.name))
            .collect::<BTreeSet<_>>()
    });
    let change = |method @ (direction, name): &(Direction, String)| {
        let removed = old.contains(method);
        let detail = match direction {
            Direction::ClientRequest => "client request",
            Direction::ClientNotification => "client notification",
            Direction::ServerRequest => "server request",
            Direction::ServerNotification => "notification",
        };
        let why = match direction {
            Direction::ClientRequest if removed => Some("codex refuses it"),
            Direction::ClientNotification if removed => Some("codex ignores it"),
            Direction::ServerNotification if removed => Some("codex never sends it"),
            Direction::ServerRequest if removed => Some("codex never asks it"),
            Direction::ServerRequest => Some("a client that does not reply hangs the turn"),
            _ => None,
        };
        Change {
            kind: "method",
            change: if removed { "removed" } else { "added" },
            name: name.clone(),
            detail: detail.into(),
            breaking: why.is_some(),
            why,
            reducer_reads: surface::is_wired(*direction, name),
        }
    };
    old.symmetric_difference(&new).map(change).collect()
}

fn field_edits(old: Option<&Field>, new: Option<&Field>, flow: Flow) -> Vec<Edit> {
    let types =
        |field: &Field| field.types.iter().map(String::as_str).collect::<Vec<_>>().join("|");
    let must_send = flow.if_sent("a client that leaves it out is refused");
    let mut changes = Vec::new();
    match (old, new) {
        (Some(old), None) => {
            let why = if flow.from_server {
                "a client that reads it finds nothing"
            } else {
                "codex ignores or refuses it"
            };
            changes.push(Edit::new("removed", types(old), Some(why)));
        }
        (None, Some(new)) if new.required => {
            changes.push(Edit::new("added", format!("{}, required", types(new)), must_send))
        }
        (None, Some(new)) => changes.push(Edit::new("added", types(new), None)),
        (Some(old), Some(new)) => {
            match (old.required, new.required) {
                (false, true) => changes.push(Edit::new("required", types(new), must_send)),
                (true, false) => changes.push(Edit::new("optional", types(new), flow.may_lack())),
                _ => {}
            }
            if old.types != new.types {
                // No type at all means any.
                let covers = |a: &Field, b: &Field| {
                    a.types.is_empty() || (!b.types.is_empty() && a.types.is_superset(&b.types))
                };
                let widened = if covers(old, new) {
                    None
                } else {
                    flow.if_received("codex may send another type")
                };
                let narrowed = if covers(new, old) {
                    None
                } else {
                    flow.if_sent("codex refuses the old type")
                };
                changes.push(Edit::new(
                    "retyped",
                    format!("{} -> {}", types(old), types(new)),
                    widened.or(narrowed),
                ));
            }
        }
        (None, None) => {}
    }
    changes
}

/// Every definition that some method carries, and in which direction.
fn reachable(schema: &Schema) -> BTreeMap<String, (Shape, Flow)> {
    let mut open = Vec::new();
    for method in schema.methods() {
        let from_client =
            matches!(method.direction, Direction::ClientRequest | Direction::ClientNotification);
        open.extend(method.params.map(|name| (name, from_client)));
        open.extend(method.result.map(|name| (name, !from_client)));
    }
    let mut found = BTreeMap::new();
    while let Some((name, from_client)) = open.pop() {
        let (shape, flow) =
            found.entry(name).or_insert_with_key(|name| (schema.shape(name), Flow::default()));
        let flows = if from_client { &mut flow.from_client } else { &mut flow.from_server };
        if !std::mem::replace(flows, true) {
            open.extend(shape.references.iter().map(|name| (name.clone(), from_client)));
        }
    }
    found
}
