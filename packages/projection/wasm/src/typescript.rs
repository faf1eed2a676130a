//! Holds `../src/generated.ts` to the Rust types.

use codex_projection::*;
use ts_rs::{Config, TS};

use crate::message::{Notice, Order, Reply};

macro_rules! declarations {
    ($($name:ty),*) => {{
        // No version or time comes near 2^53.
        let config = Config::new().with_large_int("number");
        [$(format!("\n{}export {}\n", <$name>::docs().unwrap_or_default(), <$name>::decl(&config))),*].concat()
    }};
}

#[test]
fn the_types_are_those_of_rust() {
    let head =
        "// Generated from the Rust types by `UPDATE=1 cargo test the_types_are`. Do not edit.\n";
    let types = declarations! {
        Projection, Session, ThreadRow, TurnRow, MessageRow, ApprovalRow, Degraded, Phase, Status, Step,
        ApprovalState, Reason, Decision, RpcError, ThreadId, TurnId, ItemId, MessageId, ApprovalId,
        ClientMessageId, RequestId, Version, serde_json::Value, Order, Reply, Notice
    };
    let (path, text) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/../src/generated.ts"), head.to_owned() + &types);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "generated.ts is stale:\n{head}");
}
