//! The driver of any agent of the Agent Client Protocol (ACP): the least editor that can use it.
//!
//! Read `editor` first. It takes the user's actions and the agent's messages, and does no I/O. Its `calls`
//! go out in order for each chat. `v1` and `v2` read each version's messages into a `session`, its `tools`
//! and the `cards`. `offers` says what the agent is judged on, and `agent` runs its process.

mod agent;
mod calls;
mod cards;
mod editor;
mod offers;
mod session;
#[cfg(test)]
mod tests;
mod tools;
mod v1;
mod v2;

use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use self::agent::Agent;
use self::editor::Editor;
pub use self::offers::{Offers, Version};
use super::{Done, Driver, Hello, Inspection, Printed, Purpose};
use crate::case::Action;
use crate::oracle::{Cause, Due, Verdict, View, Violation};

/// An agent may refuse a probe at once, while earlier frames still wait in its queue.
const LAG: Duration = Duration::from_millis(200);

pub struct Acp {
    agent: Agent,
    offers: Offers,
    /// It has had an earlier case.
    is_kept: bool,
}

impl Acp {
    /// Its sessions are in `folder`.
    pub fn start(command: Command, folder: PathBuf, offers: Offers) -> Result<Self> {
        let agent = Agent::start(command, Editor::new(folder, offers.clone()))?;
        Ok(Self { agent, offers, is_kept: false })
    }

    async fn await_version(&self, wait: Duration) -> Result<(), Violation> {
        let has_settled = |editor: &Editor| editor.is_ready() || editor.loss().is_some();
        self.agent.wait_until(wait, has_settled).await;
        let editor = self.agent.editor();
        let (verdict, message) = match editor.loss() {
            None if editor.is_ready() => return Ok(()),
            None => {
                (Verdict::Hang, format!("the agent had not answered `initialize` after {wait:?}"))
            }
            Some(why) => (Verdict::Crash, why.into()),
        };
        let violation = Violation::driver_lost(verdict, Cause::Driver, message);
        Err(violation.with_line("with --acp, the command must speak ACP on its stdin and stdout"))
    }

    async fn await_closing(&self, wait: Duration) -> Result<(), Violation> {
        self.agent.wait_until(wait, |editor| !editor.is_closing()).await;
        match self.agent.editor().loss() {
            Some(why) => Err(Violation::fail(Cause::Driver, why)),
            None => Ok(()),
        }
    }

    async fn list(&self, wait: Duration) -> Done {
        self.agent.change(Editor::ask_for_list);
        self.agent.wait_until(wait, |editor| editor.list().is_some()).await;
        match self.agent.editor().list() {
            Some(Ok(threads)) => Done { threads: Some(threads), ..Done::default() },
            Some(Err(why)) => Done::error(why),
            None => {
                Done::error(format!("the agent had not answered `session/list` after {wait:?}"))
            }
        }
    }
}

#[async_trait(?Send)]
impl Driver for Acp {
    /// Once the offers are known it does not wait, since an agent may not get past a codex that fails to start.
    async fn hello(&mut self, wait: Duration) -> Result<Hello, Violation> {
        if self.offers.version().is_none() {
            self.await_version(wait).await?;
        }
        if self.is_kept {
            self.await_closing(wait).await?;
        }
        Ok(Hello { lag: LAG, keeps_its_server: true, ..self.offers.hello() })
    }

    async fn act(&mut self, action: &Action, wait: Duration) -> Result<Result<Done, Violation>> {
        Ok(Ok(match action {
            Action::List => self.list(wait).await,
            // ACP has no word for it, and an agent may exit with its codex. So the user restarts the agent.
            Action::Reconnect => {
                self.agent.restart().await?;
                Done::default()
            }
            _ => self.agent.change(|editor| editor.act(action)),
        }))
    }

    async fn look(&mut self, chat: &str, _: Duration) -> Result<View, Violation> {
        Ok(self.agent.editor().view(chat))
    }

    /// In a sample, it waits for the end of a turn, so that all of that turn has been seen.
    async fn inspect(
        &mut self,
        chat: &str,
        due: &Due,
        purpose: Purpose,
        wait: Duration,
    ) -> Result<Inspection, Violation> {
        if purpose == Purpose::Sample && due.busy == Some(false) {
            self.agent.wait_until(wait, |editor| !editor.view(chat).busy).await;
        }
        let editor = self.agent.editor();
        let mut doubt = editor.doubt.clone();
        if editor.has_dropped_a_card && due.cards > 0 {
            doubt = Some(
                "ACP v1 does not say whether a request outlives a turn that has failed".into(),
            );
        }
        // With all their texts there, only a state can be wrong.
        let shown = editor.view(chat).children.unwrap_or_default();
        let is_shown = |text: &String| {
            shown.iter().any(|child| child.text.as_deref().unwrap_or_default().contains(text))
        };
        let is_about_state = !due.children.is_empty() && due.children.iter().all(is_shown);
        if purpose == Purpose::Failure && is_about_state && editor.has_child_with_no_state(chat) {
            doubt = Some("the agent has not said whether one of its sub-agents runs".into());
        }
        Ok(Inspection { doubt, screenshot: None })
    }

    /// ACP cannot ask an agent to end its servers. One that holds on to a server sees it exit.
    async fn reset(&mut self, _: Option<Duration>, _: Duration) {
        self.is_kept = true;
        self.agent.change(Editor::close_all);
    }

    fn take_printed(&mut self) -> Printed {
        self.agent.take_printed()
    }

    fn close(&mut self) {
        self.agent.close();
    }

    async fn exited(&mut self) -> ExitStatus {
        self.agent.exited().await
    }

    async fn finish(self: Box<Self>) -> Printed {
        self.agent.finish().await
    }
}
