//! Asks a driver that uses its app from outside whether it may have misread that app. A wrong selector is no bug.

use super::case_run::{CaseRun, Stop};
use crate::case::Capability;
use crate::driver::Purpose;
use crate::oracle::{Due, ExpectedView, Violation, wire};

/// What a session that is not judged has shown of the driver.
#[derive(Default)]
pub struct Sample {
    /// Each way in which the driver does not fit its app.
    pub doubts: Vec<String>,
    pub has_had_a_card: bool,
    /// A card was up while only a probe was open.
    pub shows_probes: bool,
}

impl CaseRun<'_> {
    /// In place of a look.
    pub async fn inspect_sample(&mut self) -> Result<(), Stop> {
        for chat in self.chats() {
            let due = self.due(&chat);
            let wait = self.waits.silence;
            let inspection = self.driver.inspect(&chat, &due, Purpose::Sample, wait).await?;
            let view = self.view_of(&chat).await?;
            let is_only_probed =
                self.control.is_probing() && self.model().requests.cards.is_empty();
            let sample = self.sample.get_or_insert_default();
            sample.shows_probes |= is_only_probed && view.cards > Some(0);
            sample.doubts.extend(inspection.doubt);
            sample.has_had_a_card |= view.cards > Some(0);
        }
        Ok(())
    }

    /// The driver could not act, and does not blame its app.
    pub fn doubted(&mut self, doubt: String) -> Stop {
        if let Some(sample) = &mut self.sample
            && !doubt.is_empty()
        {
            sample.doubts.push(doubt.clone());
        }
        Stop::Inconclusive(doubt)
    }

    /// If the case is about to fail, this takes a screenshot, and lets the driver call its view into doubt.
    pub async fn inspect_failure(&mut self, stop: &mut Option<Stop>) {
        if self.sample.is_some()
            && matches!(stop, Some(Stop::Violation(one)) if !one.is_driver_lost)
        {
            // The violation stands if this fails too.
            let _ = self.inspect_sample().await;
        }
        // A waived violation has been inspected in its time.
        if !self.can_inspect() || self.report.screenshot.is_some() {
            return;
        }
        match stop {
            Some(Stop::Skipped(_) | Stop::Error(_) | Stop::Suspected(_)) => {}
            Some(Stop::Violation(violation)) if violation.is_driver_lost => {}
            Some(Stop::Violation(violation)) => {
                if let Some(doubt) = self.inspect(violation).await {
                    *stop = Some(Stop::Inconclusive(doubt));
                }
            }
            _ => {
                let sent = wire::first_violation(&self.session.recording, self.model(), true);
                if let Ok(Some(violation)) = sent {
                    self.inspect(&violation).await;
                }
            }
        }
    }

    /// Says whether the case is to go on, as if the view were right.
    pub async fn pass_over(&mut self, violation: &Violation) -> Result<bool, Stop> {
        if !self.waivers.would_pass_over(violation) {
            return Ok(false);
        }
        if self.can_inspect()
            && let Some(doubt) = self.inspect(violation).await
        {
            return Err(Stop::Inconclusive(doubt));
        }
        self.waivers.pass_over(violation, &self.report);
        self.report.screenshot = None;
        Ok(true)
    }

    fn can_inspect(&self) -> bool {
        self.hello.can.contains(&Capability::Inspect) && self.sample.is_none()
    }

    /// Keeps the screenshot, and returns the driver's doubt.
    async fn inspect(&mut self, violation: &Violation) -> Option<String> {
        let chat = match self.report.chat.as_str() {
            "" => self.chats().into_iter().next().unwrap_or_default(),
            chat => chat.to_owned(),
        };
        let due = self.due(&chat).about(violation);
        let inspected =
            self.driver.inspect(&chat, &due, Purpose::Failure, self.waits.busy_silence());
        // An app that is past inspecting, as with a page that has frozen, has failed all the same.
        let inspection = inspected.await.ok()?;
        self.report.screenshot = inspection.screenshot;
        inspection.doubt
    }

    fn due(&self, chat: &str) -> Due {
        let is_streaming = self.hello.can.contains(&Capability::Streaming);
        ExpectedView::of_chat(self.model(), chat, self.setting).due(is_streaming)
    }
}
