//! What codex says, and how it is carried, stored and checked. Nothing here knows of a scenario.

pub mod argv;
pub mod clients;
mod codex;
pub mod conceal;
pub mod connection;
mod draft;
pub mod encoded;
mod exchange;
pub mod http;
pub mod lines;
mod mark;
pub mod payload;
pub mod reader;
pub mod schema;
pub mod spot;
pub mod store;
pub mod survey;
mod verb;
pub mod version;

pub use codex::{Codex, INSTALL_FOLDER, executable, scratch};
pub use draft::StoreDraft;
pub use exchange::{Exchanges, Said, exchanges};
pub use mark::{Delivery, MAIN, Mark, Names, header_now};
pub use verb::{Role, Verb, calls_out};
