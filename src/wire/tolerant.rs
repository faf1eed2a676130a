//! Reading JSON so that a value of the wrong type costs that value and nothing else (UNK-3).

use std::{borrow::Cow, fmt};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::RequestId;

/// A string that is borrowed from the frame unless it holds an escape.
pub(crate) type Text<'a> = Cow<'a, str>;

/// A type that is read from JSON, or is absent.
pub(crate) trait Read<'a>: Sized {
    /// The JSON Schema type that this reads, if it is only one.
    const JSON_TYPE: Option<&'static str>;

    fn read(raw: &'a RawValue) -> Option<Self>;
}

impl<'a> Read<'a> for Text<'a> {
    const JSON_TYPE: Option<&'static str> = Some("string");

    fn read(raw: &'a RawValue) -> Option<Self> {
        let inner = raw.get().strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') {
            serde_json::from_str(raw.get()).ok().map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(inner))
        }
    }
}

impl Read<'_> for i64 {
    const JSON_TYPE: Option<&'static str> = Some("integer");

    fn read(raw: &RawValue) -> Option<Self> {
        raw.get().parse().ok()
    }
}

impl Read<'_> for bool {
    const JSON_TYPE: Option<&'static str> = Some("boolean");

    fn read(raw: &RawValue) -> Option<Self> {
        raw.get().parse().ok()
    }
}

impl Read<'_> for RequestId {
    const JSON_TYPE: Option<&'static str> = None;

    fn read(raw: &RawValue) -> Option<Self> {
        RequestId::from_raw(raw)
    }
}

impl<'a> Read<'a> for &'a RawValue {
    const JSON_TYPE: Option<&'static str> = None;

    fn read(raw: &'a RawValue) -> Option<Self> {
        (raw.get() != "null").then_some(raw)
    }
}

impl<'a, T: Read<'a>> Read<'a> for Vec<T> {
    const JSON_TYPE: Option<&'static str> = Some("array");

    fn read(raw: &'a RawValue) -> Option<Self> {
        let elements: Vec<&RawValue> = serde_json::from_str(raw.get()).ok()?;
        Some(elements.into_iter().filter_map(T::read).collect())
    }
}

/// Calls `each` for every member of a JSON object. Fails if `json` is anything else.
pub(crate) fn members<'a>(
    json: &'a str,
    each: impl FnMut(&str, &'a RawValue),
) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_map(Members(each))?;
    parser.end()
}

/// Calls a function for every member of an object.
pub(crate) struct Members<F>(pub F);

impl<'a, F: FnMut(&str, &'a RawValue)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(Key(key)) = map.next_key()? {
            self.0(&key, map.next_value()?);
        }
        Ok(())
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Reads a member that may be `null` without taking it for an absent one.
pub(crate) fn present<'a, D: Deserializer<'a>>(json: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}
