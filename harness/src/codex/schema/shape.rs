//! A definition, flattened into the fields and values that a client can meet in it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::{Schema, referenced};
use crate::protocol::payload::walk;

/// The fields and values of one definition. Other definitions are named, not entered.
#[derive(Debug, Default)]
pub struct Shape {
    /// By path: `id`, or `agentMessage.text` inside one variant of a union.
    pub(super) fields: BTreeMap<String, Field>,
    /// Enum values and union tags, each with the path that holds it.
    pub(super) values: BTreeSet<(String, String)>,
    pub(super) references: BTreeSet<String>,
    /// The same definitions, each with a path that leads to it.
    pub(super) links: BTreeSet<(String, String)>,
    /// The paths of objects whose keys are data.
    pub(super) maps: BTreeSet<String>,
    /// The fields that tell a union's variants apart.
    pub(super) tags: BTreeSet<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Field {
    pub required: bool,
    /// The JSON types that it can have, whatever definitions those hide behind.
    pub types: BTreeSet<String>,
    pub references: BTreeSet<String>,
}

impl Shape {
    /// Whether any variant has a field of this name, which can be of this JSON type if one is given.
    pub fn has_field(&self, name: &str, json_type: Option<&str>) -> bool {
        let mut fields = self.fields.iter().filter(|(path, _)| last(path) == name);
        let is_tag = self.tags.contains(name) && json_type.is_none_or(|wanted| wanted == "string");
        is_tag
            || fields.any(|(_, field)| json_type.is_none_or(|wanted| field.types.contains(wanted)))
    }

    /// Whether a path names a field or a variant.
    pub(crate) fn has(&self, path: &str) -> bool {
        let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        self.fields.contains_key(path)
            || self.values.contains(&(parent.to_owned(), last(path).to_owned()))
    }

    /// The fields at its top, and whether each is required.
    pub(crate) fn own_fields(self) -> Vec<(String, bool)> {
        let own = self.fields.into_iter().filter(|(path, _)| !path.contains('.'));
        own.map(|(name, field)| (name, field.required)).collect()
    }

    /// The definition's own enum values or union tags.
    pub fn variants(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter(|(path, _)| path.is_empty()).map(|(_, value)| value.as_str())
    }
}

impl Schema {
    /// The shape of a definition; empty if there is none of that name.
    pub fn shape(&self, name: &str) -> Shape {
        let mut shape = Shape::default();
        if let Some((_, definition)) = self.definition(name) {
            self.flatten(definition, "", &mut shape);
        }
        shape
    }

    /// For each name of a member, the strings that some definition lists for it.
    pub(crate) fn enum_values(&self) -> HashMap<String, HashSet<String>> {
        let mut values: HashMap<_, HashSet<_>> = HashMap::new();
        walk(&mut self.bundle.clone(), &mut |schema| {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                let elements = self
                    .possible(vec![field], &Value::Null)
                    .into_iter()
                    .filter_map(|one| one.get("items"));
                let schemas = self.possible(elements.chain([field]).collect(), &Value::Null);
                let words = schemas.into_iter().flat_map(literals).map(str::to_owned);
                values.entry(name.clone()).or_default().extend(words);
            }
        });
        values
    }

    fn flatten(&self, schema: &Value, path: &str, shape: &mut Shape) {
        if let Some(name) = referenced(schema) {
            shape.references.insert(name.to_owned());
            shape.links.insert((path.to_owned(), name.to_owned()));
            shape.fields.get_mut(path).map(|field| field.references.insert(name.to_owned()));
        }
        shape.values.extend(literals(schema).map(|value| (path.to_owned(), value.to_owned())));
        self.flatten_fields(schema, path, None, shape);
        if schema["additionalProperties"].is_object() {
            shape.maps.insert(path.to_owned());
        }
        for inner in ["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)) {
            self.flatten(inner, path, shape);
        }
        self.flatten_variants(schema, path, shape);
    }

    /// A union's variant is told by a tag inside it, by its one key, or only by the fields it has.
    fn flatten_variants(&self, schema: &Value, path: &str, shape: &mut Shape) {
        for variant in alternatives(schema) {
            let properties: Vec<_> =
                variant["properties"].as_object().into_iter().flatten().collect();
            let mut tags = properties.iter().filter(|(_, tag)| literals(tag).count() == 1);
            if let Some((key, tag)) =
                tags.next().and_then(|(key, tag)| Some((key, literals(tag).next()?)))
            {
                shape.values.insert((path.to_owned(), tag.to_owned()));
                shape.tags.insert((*key).clone());
                self.flatten_fields(variant, &join(path, tag), Some(key), shape);
                self.flatten_variants(variant, &join(path, tag), shape);
            } else if let ([(key, inner)], Some(false)) =
                (&properties[..], variant["additionalProperties"].as_bool())
            {
                shape.values.insert((path.to_owned(), (*key).clone()));
                self.flatten(inner, &join(path, key), shape);
            } else {
                // A definition that has become one variant of a union keeps its fields.
                let named = match referenced(variant) {
                    Some(name) if path.is_empty() => self.definition(name),
                    _ => None,
                };
                for object in named.iter().map(|(_, definition)| *definition).chain([variant]) {
                    let mut optional = object.clone();
                    optional.as_object_mut().map(|members| members.remove("required"));
                    self.flatten_fields(&optional, path, None, shape);
                }
                if properties.is_empty() {
                    self.flatten(variant, path, shape);
                }
            }
        }
    }

    fn flatten_fields(&self, schema: &Value, path: &str, tag: Option<&String>, shape: &mut Shape) {
        for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
            if Some(name) != tag {
                let path = join(path, name);
                let field = shape.fields.entry(path.clone()).or_default();
                field.required = schema["required"]
                    .as_array()
                    .is_some_and(|names| names.contains(&name.as_str().into()));
                self.collect_types(inner, 0, &mut field.types);
                self.flatten(inner, &path, shape);
            }
        }
    }

    fn collect_types(&self, schema: &Value, depth: usize, types: &mut BTreeSet<String>) {
        let own =
            schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        types.extend(own.iter().filter_map(Value::as_str).map(str::to_owned));
        // This stops a definition that refers to itself.
        if depth >= 8 {
            return;
        }
        let target = referenced(schema).and_then(|name| Some(self.definition(name)?.1));
        for inner in alternatives(schema).chain(target) {
            self.collect_types(inner, depth + 1, types);
        }
    }
}

pub(super) fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

pub(super) fn literals(schema: &Value) -> impl Iterator<Item = &str> {
    schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(schema.get("const"))
        .filter_map(Value::as_str)
}

pub(super) fn join(path: &str, name: &str) -> String {
    if path.is_empty() || name.is_empty() {
        format!("{path}{name}")
    } else {
        format!("{path}.{name}")
    }
}

pub(super) fn last(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}
