//! The app driver of the reference client. `codex-conform driver --app` runs it.
//!
//! The projection is the store, and `look` only reads it. With `CONFORM_SOCKET` set, it connects to `CODEX_URL`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, process::Command, time::Duration};

use anyhow::{Context, Result, bail};
use codex_conform::client::{Client, Error, Options, Server};
use codex_projection::{Decision, MessageRow, Phase, Session, Status, ThreadId};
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
    can.extend(env::var_os("CONFORM_SOCKET").map(|_| "socket"));
    println!("{}", json!({ "conform": "hello", "version": 1, "can": can }));

    let ((sender, mut lines), app) = (mpsc::unbounded_channel(), Arc::new(App::default()));
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.send(line)));
    while let Some(line) = lines.recv().await {
        let command: Value = serde_json::from_str(&line?)?;
        let (mut done, name) =
            (json!({ "conform": "done", "id": command["id"] }), text(&command["chat"]));
        let session = app.session(&name).await;
        let turns = session.as_ref().map_or(0, |session| own_phases(session).count());
        if command["do"] == "look" {
            let (has_died, mut chats) = (app.has_died().await, app.chats());
            done["view"] = view(chats.entry(name).or_default(), session.as_ref(), has_died);
        } else {
            if command["do"] == "send" || command["do"] == "compact" {
                app.chats().entry(name.clone()).or_default().asked_at = Some(turns);
            }
            let app = app.clone();
            tokio::spawn(async move {
                let (outcome, session) =
                    (app.act(&command, session).await, app.session(&name).await);
                let turns = session.map_or(0, |session| own_phases(&session).count());
                if let Some(chat) = app
                    .chats()
                    .get_mut(&name)
                    .filter(|_| command["do"] == "send" || outcome.is_err())
                {
                    (chat.asked_at, chat.failed_at) = (
                        None,
                        outcome.is_err().then_some(turns).filter(|_| command["do"] == "send"),
                    );
                }
            });
        }
        println!("{done}");
    }
    Ok(())
}

impl App {
    async fn act(&self, command: &Value, session: Option<Session>) -> Result<()> {
        let (name, words, shared) =
            (text(&command["chat"]), text(&command["text"]), self.connect().await?);
        if command["do"] == "reconnect" {
            // What was asked for has begun by now, or never will.
            self.chats().values_mut().for_each(|chat| chat.asked_at = None);
            shared.write().await.reconnect(server()?).await?;
            let (client, roots) = (
                shared.read().await,
                Vec::from_iter(self.chats().values().filter_map(|chat| chat.thread.clone())),
            );
            for root in &roots {
                client.resume(root)?.result().await?;
                // A child's open request comes back only with a resume of that child.
                let threads = client
                    .changes(root, Default::default())
                    .into_iter()
                    .flat_map(|session| session.threads);
                for child in
                    threads.filter(|row| row.parent.is_some() && row.phase == Phase::Running)
                {
                    client.resume(&child.id)?;
                }
            }
            return Ok(());
        }
        let (client, known) =
            (shared.read().await, self.chats().get(&name).and_then(|chat| chat.thread.clone()));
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

    async fn connect(&self) -> Result<&RwLock<Client>> {
        let deadline = env::var("CONFORM_DEADLINE_MS").ok().and_then(|ms| ms.parse().ok());
        let options = deadline
            .into_iter()
            .map(Duration::from_millis)
            .fold(Options::default(), Options::timeout);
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
    let rows = |thread: ThreadId| {
        session
            .into_iter()
            .flat_map(|session| &session.messages)
            .filter(move |row| row.thread == thread)
    };
    let message_view = |row: &MessageRow| json!({ "role": match &*row.kind { "userMessage" => "user", "agentMessage" => "agent", other => other }, "text": row.text });
    let children = session.into_iter().flat_map(|session| &session.threads).filter(|row| row.parent.is_some()).map(|child| {
        let words = rows(child.id.clone()).rfind(|row| row.kind == "agentMessage" && row.status == Status::Completed);
        json!({ "busy": child.phase != Phase::Idle && !child.phase.is_terminal(), "text": words.map(|row| &row.text) })
    });
    let has_failed = chat.failed_at == Some(phases.len());
    json!({
        "busy": (!has_died && chat.asked_at == Some(phases.len())) || (!has_failed && phases.last().is_some_and(|phase| !phase.is_terminal())),
        "outcome": match phases.last() {
            _ if has_failed => Some("error"),
            Some(Phase::Completed) => Some("completed"),
            Some(Phase::Failed) => Some("failed"),
            Some(Phase::Canceled) => Some("interrupted"),
            _ => None,
        },
        "messages": Vec::from_iter(chat.thread.clone().into_iter().flat_map(rows).map(message_view)),
        "cards": session.map_or(0, |session| session.approvals.iter().filter(|row| row.is_answerable()).count()),
        "children": Vec::from_iter(children),
    })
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
