//! The shorthands of the scenario syntax. They are written by hand because `untagged` would
//! lose the place of a mistake, and the list of valid choices.

use std::{fmt, marker::PhantomData};

use codex_projection::wire::MAX_FRAME_BYTES;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqAccessDeserializer};
use serde::de::{
    Deserialize, Deserializer, Error, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};

/// A list, which may be written as its one element.
#[derive(Clone, Debug, serde::Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> OneOrMany<T> {
    /// Whether it has no element.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData)).map(Self)
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one entry or a list of them")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(text.into_deserializer())?])
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<T>, A::Error> {
        let one = T::deserialize(MapAccessDeserializer::new(&mut map))?;
        match map.next_key::<String>()? {
            Some(key) => {
                Err(Error::custom(format!("`{key}` is a second entry; write several as a list")))
            }
            None => Ok(vec![one]),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list))
    }
}

/// A mapping with one field that matters most.
pub trait Abbreviated {
    /// The field that a bare string stands for.
    const MAIN_FIELD: &'static str;
}

/// Reads a mapping, which may be written as the value of its main field.
pub fn short<'de, D: Deserializer<'de>, T: Deserialize<'de> + Abbreviated>(
    deserializer: D,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(ShortVisitor(PhantomData))
}

struct ShortVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Abbreviated> Visitor<'de> for ShortVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a mapping, or a string for its `{}`", T::MAIN_FIELD)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        let fields = std::iter::once((T::MAIN_FIELD, serde_json::Value::from(text)));
        T::deserialize(MapDeserializer::new(fields)).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }
}

/// A string, or `{ text, times }` for one that is too long to write out.
#[derive(Clone, Debug)]
pub struct Text(Repeated);

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
struct Repeated {
    text: String,
    times: Option<u32>,
}

impl Abbreviated for Repeated {
    const MAIN_FIELD: &'static str = "text";
}

impl Text {
    pub fn len(&self) -> usize {
        self.0.text.len().saturating_mul(self.0.times.unwrap_or(1) as usize)
    }

    pub fn expand(&self) -> String {
        self.0.text.repeat(self.0.times.unwrap_or(1) as usize)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Self(short(deserializer)?);
        if !(1..=MAX_FRAME_BYTES).contains(&text.len()) {
            let limit = MAX_FRAME_BYTES >> 20;
            return Err(Error::custom(format!("a text is not empty, and at most {limit} MiB")));
        }
        Ok(text)
    }
}

impl serde::Serialize for Text {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.times {
            None => self.0.text.serialize(serializer),
            Some(_) => self.0.serialize(serializer),
        }
    }
}
