//! The exchange with an app's driver: a command on its stdin, and a reply on its stdout, a line each.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::pin::Pin;
use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use futures_util::{Sink, SinkExt, StreamExt};
use regex::bytes::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::ChildStdout;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Complaint;
use crate::case::{AppCapability, TurnStatus};
use crate::platform::process::Child;
use crate::platform::terminal::shorten;
use crate::protocol::connection::Connection;
use crate::subject::output::{KEPT_BYTES, Tail};
use crate::subject::{Cause, Verdict};

const VERSION: u64 = 1;
const USUAL_LAG_MS: u64 = 50;
const MAX_LAG_MS: u64 = 10_000;

/// A driver that says more than this unasked has to wait until it is read.
const REPLIES_BUFFERED: usize = 16;

/// What a driver says of itself.
#[derive(Clone, Debug, Default)]
pub struct Hello {
    pub can: BTreeSet<AppCapability>,
    pub lag: Duration,
}

/// What the user sees of one chat.
#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "an object with `busy`")]
pub struct View {
    pub busy: bool,
    pub outcome: Option<TurnStatus>,
    pub reply: Option<String>,
    pub messages: Option<Vec<MessageView>>,
    pub cards: Option<usize>,
    pub children: Option<Vec<ChildView>>,
    pub tokens: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "an object with `role` and `text`")]
pub struct MessageView {
    pub role: Option<String>,
    pub text: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "an object with `busy` and `text`")]
pub struct ChildView {
    pub busy: bool,
    pub text: Option<String>,
}

pub(super) struct Console {
    child: Child,
    commands: Option<Pin<Box<dyn Sink<String, Error = std::io::Error> + Send>>>,
    replies: mpsc::Receiver<Value>,
    /// The app's own logging.
    log: Tail,
    serial: u64,
    _reader: JoinSet<()>,
}

impl Console {
    pub fn of(mut child: Child, stdout: ChildStdout) -> Result<Self> {
        let stdin = child.process.stdin().take().context("it has no stdin")?;
        let Connection { outgoing, mut incoming } = Connection::lines(stdout, stdin);
        let (sender, replies) = mpsc::channel(REPLIES_BUFFERED);
        let log = Tail::new(KEPT_BYTES);
        let kept = log.clone();
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            while let Some(line) = incoming.next().await {
                match reply(&line) {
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
        Ok(Self { child, commands: Some(outgoing), replies, log, serial: 0, _reader: reader })
    }

    pub async fn greet(&mut self, wait: Duration) -> Result<Hello, Complaint> {
        let hello = self.hear(wait, "said hello", |reply| reply["conform"] == "hello").await;
        let hint =
            r#"an app driver first prints {"conform":"hello","version":1,"can":[]}, and flushes"#;
        Hello::read(&hello.map_err(|complaint| complaint.and(hint))?).map_err(Complaint::of_driver)
    }

    /// Gives a command, and returns the driver's `done`.
    pub async fn order(&mut self, mut command: Value, wait: Duration) -> Result<Value, Complaint> {
        self.serial += 1;
        let (id, verb) = (json!(self.serial), command["do"].clone());
        command["id"] = id.clone();
        if let Some(commands) = &mut self.commands {
            // A driver that has ended, or does not read, shows as one that does not reply.
            let _ = tokio::time::timeout(wait, commands.send(in_ascii(&command))).await;
        }
        let what = format!("replied to {verb} with the id {id}");
        let done =
            self.hear(wait, &what, |reply| reply["conform"] == "done" && reply["id"] == id).await;
        done.map_err(|complaint| match complaint.verdict {
            Verdict::Hang => complaint
                .and("`done` means that the action has begun, so it must not wait for codex"),
            _ => complaint,
        })
    }

    pub async fn look(&mut self, chat: &str, wait: Duration) -> Result<View, Complaint> {
        let done = self.order(json!({ "do": "look", "chat": chat }), wait).await?;
        View::read(&done).map_err(Complaint::of_driver)
    }

    /// Ends its stdin, and waits so long for it to exit.
    pub async fn close(&mut self, wait: Duration) -> Option<ExitStatus> {
        self.commands = None;
        tokio::time::timeout(wait, self.child.wait()).await.ok()?.ok()
    }

    pub fn log(&self) -> String {
        self.log.text()
    }

    async fn hear(
        &mut self,
        wait: Duration,
        what: &str,
        is_it: impl Fn(&Value) -> bool,
    ) -> Result<Value, Complaint> {
        let deadline = Instant::now() + wait;
        loop {
            tokio::select! {
                biased;
                Some(reply) = self.replies.recv(), if Instant::now() < deadline => if is_it(&reply) {
                    return Ok(reply);
                } else if reply["conform"] == "done" && reply["id"].as_u64().is_none_or(|id| id >= self.serial) {
                    let what = format!("the driver had not {what}, and said {}", shorten(&reply.to_string(), 200));
                    return Err(Complaint::of_driver(what));
                },
                Ok(status) = self.child.wait() => {
                    let blame = if status.success() { Cause::Driver } else { Cause::Error };
                    let what = format!("the driver ended ({status}), and had not {what}");
                    return Err(Complaint::new(Verdict::Crash, blame, "", what));
                }
                () = tokio::time::sleep_until(deadline) => {
                    let what = format!("the driver had not {what} after {wait:?}");
                    return Err(Complaint::new(Verdict::Hang, Cause::Driver, "", what));
                }
            }
        }
    }
}

/// A line that is meant for us.
pub fn reply(line: &[u8]) -> Option<Value> {
    let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line);
    let reply = serde_json::from_slice(line).or_else(|_| serde_json::from_slice(&mended(line)));
    reply.ok().filter(|reply: &Value| reply.get("conform").is_some())
}

/// So that a driver gets the right text however it reads: Python on Windows does not take stdin for
/// UTF-8, and Node's `readline` ends a line at U+2028.
fn in_ascii(command: &Value) -> String {
    crate::platform::terminal::json_in_ascii(&command.to_string())
}

/// Puts U+FFFD for half of a surrogate pair. JavaScript writes one for a text that was cut inside
/// an emoji, and serde refuses it.
fn mended(line: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let (pair, half) = (r"u(?i:d[89ab]..)\\u(?i:d[c-f]..)", "u(?i:d[89a-f][0-9a-f]{2})");
        Regex::new(&format!(r"(?-u)(\\{pair})|\\{half}|(\\.)")).expect("the pattern is valid")
    });
    ESCAPE.replace_all(line, |found: &Captures<'_>| {
        found.get(1).or(found.get(2)).map_or(&br"\ufffd"[..], |kept| kept.as_bytes()).to_vec()
    })
}

/// For a complaint.
fn excerpt(said: &impl ToString) -> String {
    shorten(&said.to_string(), 300)
}

impl Hello {
    pub fn read(hello: &Value) -> Result<Self, String> {
        if hello["version"] != VERSION {
            return Err(format!(
                "its hello has the version {}, and this is version {VERSION}",
                excerpt(&hello["version"])
            ));
        } else if !hello["can"].is_array() && !hello["can"].is_null() {
            return Err(format!(
                "`can` in its hello is {}, and must be a list of words",
                excerpt(&hello["can"])
            ));
        }
        let lag = match &hello["lagMs"] {
            Value::Null => USUAL_LAG_MS as f64,
            given => (given.as_f64().filter(|ms| (0.0..=MAX_LAG_MS as f64).contains(ms))).ok_or(
                format!(
                    "`lagMs` in its hello is {}, and must be from 0 to {MAX_LAG_MS}",
                    excerpt(given)
                ),
            )?,
        };
        let words = hello["can"].as_array().into_iter().flatten();
        let can = words.map(ability).collect::<Result<_, _>>()?;
        Ok(Self { can, lag: Duration::from_secs_f64(lag / 1000.0) })
    }
}

/// A word of the hello's `can`. A misspelt one would leave its cases skipped for good.
fn ability(word: &Value) -> Result<AppCapability, String> {
    let quoted = excerpt(word);
    let Some(word) = word.as_str() else {
        return Err(format!("`can` in its hello has {quoted}, which is no word"));
    };
    let known = AppCapability::value_variants().iter().copied();
    let lower = shorten(word, 40).to_lowercase();
    let distance = |ability: &AppCapability| strsim::levenshtein(&ability.to_string(), &lower);
    let nearest = known.min_by_key(distance).expect("there are abilities");
    if nearest.to_string() != word {
        return Err(format!(
            "`can` in its hello has the unknown word {quoted}; the nearest known one is `{nearest}`"
        ));
    }
    Ok(nearest)
}

impl View {
    pub fn read(done: &Value) -> Result<Self, String> {
        if !done["error"].is_null() {
            return Err(format!("the driver cannot look: {}", excerpt(&done["error"])));
        }
        let view = &done["view"];
        // Serde would take a list for an object, and an object for a word.
        let entries = ["messages", "children"].into_iter().filter_map(|key| view[key].as_array());
        if let Some(list) = entries.flatten().chain([view]).find(|entry| entry.is_array()) {
            return Err(format!("its view has a list in place of an object: {}", excerpt(list)));
        } else if view["outcome"].is_object() {
            return Err(format!(
                "its `outcome` is {}, and must be a word",
                excerpt(&view["outcome"])
            ));
        }
        serde_path_to_error::deserialize(view).map_err(|error| {
            format!(
                "its view cannot be read, at `{}`: {}\n{}",
                error.path(),
                excerpt(error.inner()),
                excerpt(view)
            )
        })
    }
}
