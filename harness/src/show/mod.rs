//! A recording as a timeline, for a terminal or as a page.

mod describe;
pub mod html;
pub mod text;
mod timeline;

pub use timeline::{Filter, Timeline};
