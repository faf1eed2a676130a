//! What is known of each version of codex: its binary, its schema, what it accepts, and how it differs from another.

pub mod argv;
mod binary;
pub mod coverage;
pub mod drift;
mod install;
pub mod mask_inherited;
pub mod param_site;
mod recordings;
pub mod schema;
pub mod store;
pub mod survey;
mod transaction;
pub mod value_rules;
pub mod version;

pub use binary::{Codex, executable, scratch};
pub use transaction::StoreDraft;
