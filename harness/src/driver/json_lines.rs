//! The driver of an app: a command on its stdin, and a reply on its stdout, a line each.

use std::pin::Pin;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::{Sink, SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::lines::{self, Request};
use super::messages::{
    drop_unclaimed, read_done, read_hello, read_inspection, read_reply, read_view,
};
use super::output::{KEPT_BYTES, Tail};
use super::{Done, Driver, Hello, Inspection, Printed, Process, Purpose};
use crate::case::{Action, Capability};
use crate::oracle::{Cause, Due, Verdict, View, Violation};
use crate::platform::terminal::{json_in_ascii, shorten};
use crate::protocol::connection::Connection;

/// A driver that says more than this unasked has to wait until it is read.
const REPLIES_BUFFERED: usize = 16;

pub struct JsonLines {
    process: Process,
    /// None once it has been closed.
    commands: Option<Pin<Box<dyn Sink<String, Error = std::io::Error> + Send>>>,
    replies: mpsc::Receiver<Value>,
    /// The app's own logging.
    log: Tail,
    /// That of the latest command.
    id: u64,
    hello: Hello,
    state: State,
    _reader: JoinSet<()>,
}

enum State {
    Starting,
    Ready,
    Resetting,
    CannotReset(Violation),
}

impl JsonLines {
    pub fn start(mut command: Command) -> Result<Self> {
        command.stdin(Stdio::piped());
        let (mut process, stdout) = Process::start(command)?;
        let Connection { outgoing, mut incoming } =
            Connection::lines(stdout, process.take_stdin()?);
        let (sender, replies) = mpsc::channel(REPLIES_BUFFERED);
        let log = Tail::new(KEPT_BYTES);
        let kept = log.clone();
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            while let Some(line) = incoming.next().await {
                match read_reply(&line) {
                    Some(reply) => drop(sender.send(reply).await),
                    None => {
                        kept.push(line.trim_ascii_end());
                        kept.push(b"\n");
                    }
                }
                // One read can hold thousands of lines, and other cases share this thread.
                tokio::task::consume_budget().await;
            }
        });
        Ok(Self {
            process,
            commands: Some(outgoing),
            replies,
            log,
            id: 0,
            hello: Hello::default(),
            state: State::Starting,
            _reader: reader,
        })
    }

    /// Gives a command, and returns the driver's `done`.
    async fn command(&mut self, request: Request<'_>, wait: Duration) -> Result<Value, Violation> {
        let name = json!(request)["do"].to_string();
        self.send(request, wait).await;
        self.done(&name, wait).await.map_err(|violation| match violation.verdict {
            Verdict::Hang => violation
                .with_line("`done` means that the action has begun, so it must not wait for codex"),
            _ => violation,
        })
    }

    async fn send(&mut self, request: Request<'_>, wait: Duration) {
        self.id += 1;
        let mut command = lines::Command { request, id: self.id, wait_ms: None };
        // Such a driver has to wait for its app, and must know when to give up.
        if self.hello.can.contains(&Capability::Inspect) {
            command.wait_ms = Some(wait.as_millis());
        }
        if let Some(commands) = &mut self.commands {
            // In ASCII, so that a driver gets the right text however it reads: Python on Windows does
            // not take stdin for UTF-8, and Node's `readline` ends a line at U+2028.
            let line = json_in_ascii(&json!(command).to_string());
            // A driver that has ended, or does not read, shows as one that does not reply.
            let _ = timeout(wait, commands.send(line)).await;
        }
    }

    /// That of the latest command. `name` is in quotes.
    async fn done(&mut self, name: &str, wait: Duration) -> Result<Value, Violation> {
        let id = self.id;
        let awaited = format!("replied to {name} with the id {id}");
        self.receive(wait, &awaited, |reply| reply["conform"] == "done" && reply["id"] == id).await
    }

    async fn await_hello(&mut self, wait: Duration) -> Result<Hello, Violation> {
        const HINT: &str =
            r#"an app driver first prints {"conform":"hello","version":1,"can":[]}, and flushes"#;
        let hello = self.receive(wait, "said hello", |reply| reply["conform"] == "hello").await;
        let hello = hello.map_err(|violation| violation.with_line(HINT))?;
        read_hello(&hello).map_err(|message| Violation::fail(Cause::Driver, message))
    }

    async fn await_reset(&mut self, wait: Duration) -> Result<(), Violation> {
        let done = read_done(&self.done(r#""reset""#, wait).await?);
        match done.map_or_else(Some, |done| done.error.or(done.doubt)) {
            Some(why) => Err(Violation::fail(Cause::Driver, shorten(&why, 300))),
            None => Ok(()),
        }
    }

    /// `awaited` completes "the driver had not".
    async fn receive(
        &mut self,
        wait: Duration,
        awaited: &str,
        is_awaited: impl Fn(&Value) -> bool,
    ) -> Result<Value, Violation> {
        let deadline = Instant::now() + wait;
        loop {
            let reply = tokio::select! {
                biased;
                Some(reply) = self.replies.recv(), if Instant::now() < deadline => reply,
                status = self.process.exited() => {
                    let cause = if status.success() { Cause::Driver } else { Cause::Error };
                    let message = format!("the driver ended ({status}), and had not {awaited}");
                    return Err(Violation::driver_lost(Verdict::Crash, cause, message));
                }
                () = sleep_until(deadline) => {
                    let message = format!("the driver had not {awaited} after {wait:?}");
                    return Err(Violation::driver_lost(Verdict::Hang, Cause::Driver, message));
                }
            };
            if is_awaited(&reply) {
                return Ok(reply);
            }
            let is_for_earlier_command = reply["id"].as_u64().is_some_and(|id| id < self.id);
            if reply["conform"] == "done" && !is_for_earlier_command {
                let said = shorten(&reply.to_string(), 200);
                let message = format!("the driver had not {awaited}, and said {said}");
                return Err(Violation::fail(Cause::Driver, message));
            }
        }
    }
}

#[async_trait(?Send)]
impl Driver for JsonLines {
    async fn hello(&mut self, wait: Duration) -> Result<Hello, Violation> {
        match &self.state {
            State::Starting => self.hello = self.await_hello(wait).await?,
            State::Ready => {}
            State::Resetting => {
                if let Err(violation) = self.await_reset(wait).await {
                    self.state = State::CannotReset(violation.clone());
                    return Err(violation);
                }
            }
            State::CannotReset(violation) => return Err(violation.clone()),
        }
        self.state = State::Ready;
        Ok(self.hello.clone())
    }

    async fn act(&mut self, action: &Action, wait: Duration) -> Result<Result<Done, Violation>> {
        Ok(match self.command(Request::Action(action), wait).await {
            Ok(done) => read_done(&done).map_err(|why| Violation::fail(Cause::Driver, why)),
            Err(violation) => Err(violation),
        })
    }

    async fn look(&mut self, chat: &str, wait: Duration) -> Result<View, Violation> {
        let mut done = self.command(Request::Look { chat }, wait).await?;
        drop_unclaimed(&mut done, &self.hello.can);
        read_view(&done).map_err(|message| Violation::fail(Cause::Driver, message))
    }

    async fn inspect(
        &mut self,
        chat: &str,
        due: &Due,
        purpose: Purpose,
        wait: Duration,
    ) -> Result<Inspection, Violation> {
        let done = self.command(Request::Inspect { chat, purpose, due }, wait).await?;
        read_inspection(&done).map_err(|message| Violation::fail(Cause::Driver, message))
    }

    async fn reset(&mut self, deadline: Option<Duration>, wait: Duration) {
        self.state = State::Resetting;
        let deadline_ms = deadline.map(|deadline| deadline.as_millis());
        self.send(Request::Reset { deadline_ms }, wait).await;
    }

    fn take_printed(&mut self) -> Printed {
        let stderr = self.process.take_stderr();
        Printed { stdout: self.log.take_text(), stderr, ..Printed::default() }
    }

    fn close(&mut self) {
        self.commands = None;
    }

    async fn exited(&mut self) -> ExitStatus {
        self.process.exited().await
    }

    async fn finish(self: Box<Self>) -> Printed {
        let stderr = self.process.finish().await;
        Printed { stdout: self.log.text(), stderr, ..Printed::default() }
    }
}
