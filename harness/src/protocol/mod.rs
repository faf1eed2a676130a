//! Frames, methods and rules, and the connections and files that carry frames. Nothing here knows of a scenario.

pub mod base64_member;
pub mod clients;
pub mod connection;
mod exchange;
pub mod http;
pub mod lines;
mod mark;
mod method;
pub mod payload;
pub mod reader;
mod rule;
pub mod side_job;

pub use exchange::{Exchanges, PairedFrame, exchanges};
pub use mark::{Delivery, MAIN, Mark, Names, header_now};
pub use method::{IRREGULAR_RESULTS, Method, Role, calls_out, is_card};
pub use rule::{RULES, Rule, Topic};
