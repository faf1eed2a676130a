//! What any built-in version of codex says of a method.

use std::{collections::HashMap, sync::LazyLock};

use codex_projection::surface::Direction;
use codex_projection::{Side, corpus, surface};

use crate::codex::schema::Schema;

/// A member of a method's params, and whether it is required.
type Param = (String, bool);

/// Where versions differ, the oldest counts.
static VENDORED: LazyLock<HashMap<String, (Direction, Vec<Param>)>> = LazyLock::new(|| {
    let mut methods = HashMap::new();
    for schema in corpus::versions().filter_map(|version| Schema::vendored(version).ok()) {
        for method in schema.methods() {
            let fields = || schema.shape(&method.params.unwrap_or_default()).own_fields();
            methods.entry(method.name).or_insert_with(|| (method.direction, fields()));
        }
    }
    methods
});

pub(super) fn direction(method: &str) -> Option<Direction> {
    use Direction::*;
    let directions = [ServerNotification, ClientRequest, ServerRequest, ClientNotification];
    let pinned =
        directions.into_iter().find(|direction| surface::method(*direction, method).is_some());
    pinned.or_else(|| Some(VENDORED.get(method)?.0))
}

pub(super) fn sender(method: &str) -> Option<Side> {
    Some(match direction(method)? {
        Direction::ClientRequest | Direction::ClientNotification => Side::Client,
        Direction::ServerRequest | Direction::ServerNotification => Side::Server,
    })
}

pub(super) fn fields(method: &str) -> Option<&'static [Param]> {
    Some(&VENDORED.get(method)?.1)
}
