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
    fn may_lack(self) -> Option<&'static str> {
        self.from_server.then_some("codex may leave it out")
    }
}

/// Every change: the breaking ones first, and among those the ones that the reducer reads.
pub fn drift(old: &Schema, new: &Schema) -> Vec<Change> {
    let mut changes = method_changes(old, new);
    let (before, after) = (reachable(old), reachable(new));
    let reads = surface::fields_read();
    let reads_field = |definition: &str, path: &str| {
        reads.iter().any(|read: &FieldRead| {
            read.field == last(path) && read.definitions.contains(&definition)
        })
    };
    let mut read_definitions = BTreeSet::new();
    for (name, (shape, _)) in before.iter().chain(&after) {
        let read_fields = shape.fields.iter().filter(|(path, _)| reads_field(name, path));
        read_definitions.extend(read_fields.flat_map(|(_, field)| &field.references));
    }

    for (name, (old_shape, flow)) in &before {
        let Some((new_shape, _)) = after.get(name) else { continue };
        let mut push = |kind, change, path: &str, detail: String, why: Option<&'static str>| {
            let is_own_value = kind == "value" && path.is_empty();
            let reducer_reads = if is_own_value {
                read_definitions.contains(name)
            } else {
                reads_field(name, path)
            };
            changes.push(Change {
                kind,
                change,
                name: join(name, path),
                detail,
                breaking: why.is_some(),
                why,
                reducer_reads,
            });
        };
        // What is inside a variant or a field that came or went is not news of its own.
        let is_shared = |path: &str| {
            let Some((parent, _)) = path.rsplit_once('.') else { return true };
            old_shape.has(parent) && new_shape.has(parent)
        };
        for (path, value) in old_shape.values.symmetric_difference(&new_shape.values) {
            let (change, why) = match new_shape.values.contains(&(path.clone(), value.clone())) {
                _ if !is_shared(&join(path, "_")) => continue,
                true => ("added", flow.from_server.then_some("a closed enum rejects it")),
                false => ("removed", flow.from_client.then_some("codex refuses it")),
            };
            push("value", change, path, value.clone(), why);
        }
        let paths: BTreeSet<_> = old_shape.fields.keys().chain(new_shape.fields.keys()).collect();
        for path in paths.into_iter().filter(|path| is_shared(path)) {
            // In a definition that has become a union, a field can live on in some variants.
            if !path.contains('.')
                && !new_shape.fields.contains_key(path)
                && new_shape.variants().next().is_some()
                && new_shape.has_field(path, None)
            {
                if !new_shape.tags.contains(path) {
                    push("field", "optional", path, "in some variants".into(), flow.may_lack());
                }
                continue;
            }
            for (change, detail, why) in
                field_changes(old_shape.fields.get(path), new_shape.fields.get(path), *flow)
            {
                push("field", change, path, detail, why);
            }
        }
    }
    // An unknown value is the gentlest kind of break, so it comes after the others.
    changes
        .sort_by_key(|change| (!change.breaking, change.change == "added", !change.reducer_reads));
    changes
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
        let (detail, why) = match direction {
            Direction::ClientRequest => ("client request", removed.then_some("codex refuses it")),
            Direction::ClientNotification => {
                ("client notification", removed.then_some("codex ignores it"))
            }
            Direction::ServerRequest if removed => ("server request", Some("codex never asks it")),
            Direction::ServerRequest => {
                ("server request", Some("a client that does not reply hangs the turn"))
            }
            Direction::ServerNotification => {
                ("notification", removed.then_some("codex never sends it"))
            }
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

fn field_changes(
    old: Option<&Field>,
    new: Option<&Field>,
    flow: Flow,
) -> Vec<(&'static str, String, Option<&'static str>)> {
    let types =
        |field: &Field| field.types.iter().map(String::as_str).collect::<Vec<_>>().join("|");
    let must_send = flow.from_client.then_some("a client that leaves it out is refused");
    let mut changes = Vec::new();
    match (old, new) {
        (Some(old), None) => {
            let why = if flow.from_server {
                "a client that reads it finds nothing"
            } else {
                "codex ignores or refuses it"
            };
            changes.push(("removed", types(old), Some(why)));
        }
        (None, Some(new)) if new.required => {
            changes.push(("added", format!("{}, required", types(new)), must_send))
        }
        (None, Some(new)) => changes.push(("added", types(new), None)),
        (Some(old), Some(new)) => {
            match (old.required, new.required) {
                (false, true) => changes.push(("required", types(new), must_send)),
                (true, false) => changes.push(("optional", types(new), flow.may_lack())),
                _ => {}
            }
            if old.types != new.types {
                // No type at all means any.
                let covers = |a: &Field, b: &Field| {
                    a.types.is_empty() || (!b.types.is_empty() && a.types.is_superset(&b.types))
                };
                let widened = (flow.from_server && !covers(old, new))
                    .then_some("codex may send another type");
                let narrowed =
                    (flow.from_client && !covers(new, old)).then_some("codex refuses the old type");
                changes.push((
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
