//! The methods of the protocol: tables generated from the pinned schema, and a supplement.
//!
//! There are no payload types here. Codex adds enum values in most releases, and a closed type
//! turns each of those into a failure to parse.

#[rustfmt::skip]
mod generated;
mod supplement;

pub use generated::{ITEM_TYPES, METHODS, PINNED_HASH, PINNED_VERSION};
pub use supplement::SUPPLEMENT;

/// Who sends a method, and whether it wants a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Direction {
    /// The client asks, and codex responds.
    ClientRequest,
    /// The client tells.
    ClientNotification,
    /// Codex asks, and the client responds.
    ServerRequest,
    /// Codex tells.
    ServerNotification,
}

/// Which of codex's schema exports has a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stability {
    /// Both.
    Stable,
    /// Only the `--experimental` one. A client needs the `experimentalApi` capability.
    Experimental,
    /// Neither, though codex serves it (UNK-6).
    Unexported,
}

/// One method of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Method {
    /// Who sends it.
    pub direction: Direction,
    /// Its name on the wire.
    pub name: &'static str,
    /// The schema definition of its params.
    pub params: Option<&'static str>,
    /// The schema definition of its result.
    pub result: Option<&'static str>,
    /// Which export has it.
    pub stability: Stability,
}

/// Looks a method up in the generated table, then in the supplement.
pub fn method(direction: Direction, name: &str) -> Option<&'static Method> {
    let key = |method: &Method| (method.direction, method.name);
    match METHODS.binary_search_by(|method| key(method).cmp(&(direction, name))) {
        Ok(index) => METHODS.get(index),
        Err(_) => SUPPLEMENT.iter().find(|method| key(method) == (direction, name)),
    }
}

/// A field of a payload that the reducer reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldRead {
    /// The schema definitions in which the reducer looks for it. At least one has it.
    pub definitions: &'static [&'static str],
    /// Its name on the wire.
    pub field: &'static str,
    /// The JSON type that the reducer takes it for, if only one.
    pub json_type: Option<&'static str>,
}

/// Every field that the reducer reads.
pub fn fields_read() -> Vec<FieldRead> {
    crate::wire::view::fields_read()
}

/// Whether the reducer acts on a method, rather than passing over it or refusing it.
pub fn is_wired(direction: Direction, name: &str) -> bool {
    crate::reducer::is_wired(direction, name)
}
