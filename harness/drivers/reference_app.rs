//! The app driver of the reference client. `codex-conform driver --app` runs it.
//!
//! The projection is the store, and `look` only reads it. With `CONFORM_SOCKET` set, it connects to `CODEX_URL`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, process::Command, time::Duration};

use anyhow::{Context, Result, bail};
use codex_conform::client::{Client, Error, Options, Server};
use codex_projection::{Decision, MessageRow, Phase, Session, Status, ThreadId, ThreadRow};
use serde_json::{Value, json};
use tokio::sync::{OnceCell, RwLock, mpsc};

#[derive(Default)]
struct App {
    client: OnceCell<RwLock<Client>>,
    chats: Mutex<BTreeMap<String, Chat>>,
}

#[derive(Default)]
struct Chat {
    thread: Option<ThreadId>,
    /// How many turns it had when its user asked for one more, until that has begun or failed.
    asked_at: Option<usize>,
    /// How many it had when the client raised an error.
    failed_at: Option<usize>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> Result<()> {
    env::var("CODEX_URL").context("an app driver is for `codex-conform check --app` to run")?;
    let mut can = vec![
        "messages",
        "streaming",
        "cards",
        "children",
        "interrupt",
        "steer",
        "compact",
        "open",
        "reconnect",
        "chats",
        "deadline",
    ];
    if env::var_os("CONFORM_SOCKET").is_some() {
        can.push("socket");
    }
    println!("{}", json!({ "conform": "hello", "version": 1, "can": can }));

    let app = Arc::new(App::default());
    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.send(line)));
    while let Some(line) = lines.recv().await {
        let command: Value = serde_json::from_str(&line?)?;
        let mut done = json!({ "conform": "done", "id": command["id"] });
        if command["do"] == "look" {
            done["view"] = app.look(&text(&command["chat"])).await;
        } else {
            app.clone().begin(command).await;
        }
        println!("{done}");
    }
    Ok(())
}

impl App {
    async fn look(&self, name: &str) -> Value {
        let session = self.session(name).await;
        let has_died = self.has_died().await;
        view(self.chats().entry(name.into()).or_default(), session.as_ref(), has_died)
    }

    /// Does not wait for the action, since `look` must work while a turn runs.
    async fn begin(self: Arc<Self>, command: Value) {
        let name = text(&command["chat"]);
        let session = self.session(&name).await;
        let is_send = command["do"] == "send";
        if is_send || command["do"] == "compact" {
            self.chats().entry(name.clone()).or_default().asked_at =
                Some(count_turns(session.as_ref()));
        }
        tokio::spawn(async move {
            let has_failed = self.act(&command, session).await.is_err();
            let turns = count_turns(self.session(&name).await.as_ref());
            if let Some(chat) = self.chats().get_mut(&name)
                && (is_send || has_failed)
            {
                chat.asked_at = None;
                chat.failed_at = if is_send && has_failed { Some(turns) } else { None };
            }
        });
    }

    async fn act(&self, command: &Value, session: Option<Session>) -> Result<()> {
        if command["do"] == "reconnect" {
            return self.reconnect().await;
        }
        let name = text(&command["chat"]);
        let words = text(&command["text"]);
        let client = self.connect().await?.read().await;
        let known = self.chats().get(&name).and_then(|chat| chat.thread.clone());
        let thread = match (known, command["thread"].as_str()) {
            (Some(thread), _) => thread,
            (_, Some(thread)) => thread.into(),
            _ => client.start_thread(json!({})).await?,
        };
        self.chats().entry(name).or_default().thread = Some(thread.clone());
        match &*text(&command["do"]) {
            "send" => {
                let mut turn = client.submit(&thread, &words);
                drop(client);
                match turn.outcome().await {
                    // A lost connection decides nothing, and the projection has the rest.
                    Err(Error::Call(_)) | Ok(_) => {}
                    // Codex may still be running the turn, and would take the next prompt into it.
                    Err(error @ Error::TimedOut) => {
                        let _ = self.connect().await?.read().await.interrupt(&thread);
                        bail!(error)
                    }
                    Err(error) => bail!(error),
                }
            }
            "steer" => drop(client.steer(&thread, &words)?),
            "interrupt" => drop(client.interrupt(&thread)?),
            "compact" => drop(client.compact(&thread)?.result().await?),
            "open" => drop(client.resume(&thread)?.result().await?),
            "answer" => {
                let card = session
                    .into_iter()
                    .flat_map(|session| session.approvals)
                    .find(|row| row.is_answerable());
                let decision =
                    if command["with"] == "accept" { Decision::Accept } else { Decision::Decline };
                client.answer(&card.context("there is no card")?, &decision)?;
            }
            other => bail!("no such command: {other}"),
        }
        Ok(())
    }

    async fn reconnect(&self) -> Result<()> {
        let shared = self.connect().await?;
        // What was asked for has begun by now, or never will.
        for chat in self.chats().values_mut() {
            chat.asked_at = None;
        }
        shared.write().await.reconnect(server()?).await?;
        let client = shared.read().await;
        let roots = Vec::from_iter(self.chats().values().filter_map(|chat| chat.thread.clone()));
        for root in &roots {
            client.resume(root)?.result().await?;
            let Some(session) = client.changes(root, Default::default()) else { continue };
            // A child's open request comes back only with a resume of that child.
            for thread in session.threads {
                if thread.parent.is_some() && thread.phase == Phase::Running {
                    client.resume(&thread.id)?;
                }
            }
        }
        Ok(())
    }

    async fn connect(&self) -> Result<&RwLock<Client>> {
        let mut options = Options::default();
        if let Ok(deadline) = env::var("CONFORM_DEADLINE_MS")
            && let Ok(ms) = deadline.parse()
        {
            options = options.timeout(Duration::from_millis(ms));
        }
        self.client
            .get_or_try_init(async || Ok(Client::connect_with(server()?, options).await?.into()))
            .await
    }

    async fn session(&self, name: &str) -> Option<Session> {
        let thread = self.chats().get(name)?.thread.clone()?;
        self.client.get()?.read().await.changes(&thread, Default::default())
    }

    async fn has_died(&self) -> bool {
        let Some(client) = self.client.get() else { return false };
        client.read().await.exit_status().is_some()
    }

    fn chats(&self) -> MutexGuard<'_, BTreeMap<String, Chat>> {
        self.chats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn view(chat: &Chat, session: Option<&Session>, has_died: bool) -> Value {
    let phases = Vec::from_iter(session.into_iter().flat_map(own_phases));
    let has_failed = chat.failed_at == Some(phases.len());
    let awaits_turn = !has_died && chat.asked_at == Some(phases.len());
    let is_running = !has_failed && phases.last().is_some_and(|phase| !phase.is_terminal());
    let outcome = match phases.last() {
        _ if has_failed => Some("error"),
        Some(Phase::Completed) => Some("completed"),
        Some(Phase::Failed) => Some("failed"),
        Some(Phase::Canceled) => Some("interrupted"),
        _ => None,
    };
    let mut messages = Vec::new();
    let mut children = Vec::new();
    let mut cards = 0;
    if let Some(session) = session {
        let own = session.messages.iter().filter(|row| Some(&row.thread) == chat.thread.as_ref());
        messages.extend(own.map(message_view));
        let descendants = session.threads.iter().filter(|row| row.parent.is_some());
        children.extend(descendants.map(|child| child_view(session, child)));
        cards = session.approvals.iter().filter(|row| row.is_answerable()).count();
    }
    json!({
        "busy": awaits_turn || is_running,
        "outcome": outcome,
        "messages": messages,
        "cards": cards,
        "children": children,
    })
}

fn message_view(row: &MessageRow) -> Value {
    let role = match &*row.kind {
        "userMessage" => "user",
        "agentMessage" => "agent",
        other => other,
    };
    json!({ "role": role, "text": row.text })
}

fn child_view(session: &Session, child: &ThreadRow) -> Value {
    let is_busy = child.phase != Phase::Idle && !child.phase.is_terminal();
    let reply = session.messages.iter().rfind(|row| {
        row.thread == child.id && row.kind == "agentMessage" && row.status == Status::Completed
    });
    json!({ "busy": is_busy, "text": reply.map(|row| &row.text) })
}

fn count_turns(session: Option<&Session>) -> usize {
    session.map_or(0, |session| own_phases(session).count())
}

fn own_phases(session: &Session) -> impl Iterator<Item = Phase> {
    session.turns.iter().filter(|turn| turn.thread == session.thread).map(|turn| turn.phase)
}

fn server() -> Result<Server> {
    if env::var_os("CONFORM_SOCKET").is_some() {
        return Ok(Server::Listening(env::var("CODEX_URL")?.parse().map_err(anyhow::Error::msg)?));
    }
    let mut codex = Command::new(env::var("CODEX_BIN")?);
    codex.arg("app-server");
    Ok(codex.into())
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
