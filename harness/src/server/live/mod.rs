//! Runs scenarios against real codex, through the proxy, with the scripted model.

mod confine;
mod director;
mod inquiry;
pub mod mcp;
mod overrule;
mod performance;
pub(crate) mod probe;
mod runner;
mod scrub;
pub(crate) mod solo;
mod stage;
mod survey;
mod troupe;
mod wire;

pub(crate) use director::Director;
pub(crate) use inquiry::facts;
pub(crate) use performance::Performance;
pub use runner::record;
pub use stage::Stage;
pub(crate) use survey::{Reach, save as save_survey, survey};
pub(crate) use troupe::{Ensemble, Troupe};

pub use crate::{protocol::Codex, scenario::corpus::differs_only_in_time};
