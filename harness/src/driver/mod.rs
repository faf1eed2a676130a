//! The user's program around a client, and how it is started and spoken to.
//!
//! Each contract has an adapter behind the one trait [`Driver`]: [`JsonLines`] for an app, [`Acp`]
//! for an agent of the Agent Client Protocol, and [`OneTurn`] for a program that runs a turn by itself.

mod acp;
mod json_lines;
mod lines;
pub mod messages;
mod one_turn;
mod output;
mod program;
mod sandbox;
#[cfg(test)]
mod schema;
mod screenshot;

use std::collections::BTreeSet;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

pub use self::acp::{Acp, Offers, Version as AcpVersion};
pub use self::json_lines::JsonLines;
pub use self::one_turn::OneTurn;
pub use self::output::{Output, Printed};
pub use self::program::{Process, Program, Scratch};
pub use self::sandbox::{Sandbox, Setup};
pub use self::screenshot::Screenshot;
use crate::case::{Action, Capability};
use crate::oracle::{Blindness, Button, Due, View, Violation};

/// Each `wait` is how long the driver may take to reply.
#[async_trait(?Send)]
pub trait Driver: Send {
    /// After a `reset`, it waits until that is done. It may be called again, and may be dropped.
    async fn hello(&mut self, wait: Duration) -> Result<Hello, Violation>;

    /// Begins an action, and does not wait for codex. The outer error is the harness's own.
    async fn act(&mut self, action: &Action, wait: Duration) -> Result<Result<Done, Violation>>;

    async fn look(&mut self, chat: &str, wait: Duration) -> Result<View, Violation>;

    /// Only for a driver that has `inspect`. It says whether it may have misread its app.
    async fn inspect(
        &mut self,
        _chat: &str,
        _due: &Due,
        _purpose: Purpose,
        _wait: Duration,
    ) -> Result<Inspection, Violation> {
        Ok(Inspection::default())
    }

    /// Only for a driver that has `reset`. It begins to end its servers and forget its chats.
    /// `deadline` is that of the next case.
    async fn reset(&mut self, _deadline: Option<Duration>, _wait: Duration) {}

    /// The end of what it has printed since this was last called.
    fn take_printed(&mut self) -> Printed {
        Printed::default()
    }

    /// Asks the driver to close its client and exit.
    fn close(&mut self);

    /// Waits until its own process has ended.
    async fn exited(&mut self) -> ExitStatus;

    /// Ends its process, and returns the end of what that printed.
    async fn finish(self: Box<Self>) -> Printed;
}

/// What a driver says of itself.
#[derive(Clone, Debug, Default)]
pub struct Hello {
    pub can: BTreeSet<Capability>,
    /// How long after it has read a frame its view may change.
    pub lag: Duration,
    /// Its app would show a probe to its user.
    pub shows_probes: bool,
    /// Its app cannot run twice at once, as with a fixed port.
    pub runs_alone: bool,
    /// Its user has no way to end the app, as on a web page.
    pub stays_open: bool,
    /// Its app may go on using a server after a `reset`.
    pub keeps_its_server: bool,
    pub blindness: &'static [Blindness],
}

/// A driver's reply to an action.
#[derive(Default)]
pub struct Done {
    /// Why the action could not begin.
    pub error: Option<String>,
    /// Why the driver cannot do it, through no fault of its app.
    pub doubt: Option<String>,
    pub button: Option<Button>,
    /// Those in the list of chats.
    pub threads: Option<Vec<String>>,
}

/// Why a driver is asked to inspect its app.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    /// The session is no case, and only shows whether the driver fits its app.
    Sample,
    /// The case is about to fail.
    Failure,
}

#[derive(Default)]
pub struct Inspection {
    /// Why what the driver reports may not be what its app shows.
    pub doubt: Option<String>,
    pub screenshot: Option<Screenshot>,
}

impl Done {
    fn error(why: impl Into<String>) -> Self {
        Self { error: Some(why.into()), ..Self::default() }
    }
}
