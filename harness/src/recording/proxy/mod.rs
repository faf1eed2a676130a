//! The recording proxy. It passes everything on unchanged, and records it first.

mod command;
mod deltas;
mod file;
mod framing;
mod messages;
mod process;
mod recorder;
mod socket;

pub use command::record;
pub use file::FileSink;
pub use process::{ClientPipes, KilledBy, Process};
pub use recorder::{Recorder, Sink, WeakRecorder};
pub use socket::relay;
