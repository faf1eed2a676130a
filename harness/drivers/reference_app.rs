//! The app driver of the reference client. `codex-conform driver --app` runs it.
//!
//! The projection is the store, and `look` only reads it. With `CONFORM_SOCKET` set, it connects to `CODEX_URL`.

#[path = "reference_view.rs"]
mod view;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, process::Command, time::Duration};

use anyhow::{Context, Result, bail};
use codex_conform::client::{Client, Error, Events, Options, Server};
use codex_projection::{
    ApprovalRow, CallError, Decision, Event, Phase, Session, ThreadId, TurnId, Version,
};
use serde_json::{Value, json};
use tokio::sync::{OnceCell, RwLock, mpsc};
use tokio::task::JoinSet;

use self::view::{cards, own_turns, view};

const CAN: &str = "messages streaming cards asks tools error steps children tokens chats deadline \
    interrupt steer queue compact review undo open reload reconnect list archive fork reset";

#[derive(Default)]
struct App {
    client: OnceCell<Arc<RwLock<Client>>>,
    chats: Mutex<BTreeMap<String, Chat>>,
    /// How long codex may be silent, if the case says.
    deadline: Option<Duration>,
    tasks: Mutex<JoinSet<()>>,
}

#[derive(Default)]
struct Chat {
    thread: Option<ThreadId>,
    /// How many turns it had when its user asked for one more, until that has begun or failed.
    asked_at: Option<usize>,
    failure: Option<Failure>,
    /// Those that were undone count too, so the number never falls.
    turns: HashSet<TurnId>,
    /// In the order in which they were first asked.
    approvals: Vec<ApprovalRow>,
    /// That of the projection, when those two were brought up to date.
    version: Version,
}

/// An error that the client raised.
struct Failure {
    reason: String,
    /// How many turns the chat had then.
    at: usize,
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> Result<()> {
    env::var("CODEX_URL").context("an app driver is for `codex-conform check --app` to run")?;
    let mut can = Vec::from_iter(CAN.split_whitespace());
    if env::var_os("CONFORM_SOCKET").is_some() {
        can.push("socket");
    }
    println!("{}", json!({ "conform": "hello", "version": 1, "can": can }));

    let mut app = App::new(env::var("CONFORM_DEADLINE_MS").ok().and_then(|ms| ms.parse().ok()));
    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.send(line)));
    while let Some(line) = lines.recv().await {
        let command: Value = serde_json::from_str(&line?)?;
        let mut done = json!({ "conform": "done", "id": command["id"] });
        if command["do"] == "look" {
            done["view"] = app.look(&text(&command["chat"])).await;
        } else if command["do"] == "list" {
            match app.list().await {
                Ok(threads) => done["threads"] = threads.into(),
                Err(error) => done["error"] = error.to_string().into(),
            }
        } else if command["do"] == "reset" {
            app.close().await;
            app = App::new(command["deadlineMs"].as_u64());
        } else {
            app.clone().begin(command).await;
        }
        println!("{done}");
    }
    Ok(())
}

impl App {
    fn new(deadline_ms: Option<u64>) -> Arc<Self> {
        Arc::new(Self { deadline: deadline_ms.map(Duration::from_millis), ..Self::default() })
    }

    /// The client goes with the last task that has it, and its server with the client.
    async fn close(self: Arc<Self>) {
        let mut tasks = std::mem::take(&mut *self.tasks());
        tasks.shutdown().await;
    }

    async fn look(&self, name: &str) -> Value {
        let session = self.session(name).await;
        let has_died = self.has_died().await;
        let queued = match (self.client.get(), &session) {
            (Some(client), Some(session)) => client.read().await.queued(&session.thread),
            _ => Vec::new(),
        };
        view(self.chats().entry(name.into()).or_default(), session.as_ref(), &queued, has_died)
    }

    /// Does not wait for the action, since `look` must work while a turn runs.
    async fn begin(self: Arc<Self>, command: Value) {
        let name = text(&command["chat"]);
        let turns = self.catch_up(&name).await;
        if ["send", "compact", "review"].iter().any(|action| command["do"] == *action) {
            self.chats().entry(name.clone()).or_default().asked_at = Some(turns);
        }
        self.clone().tasks().spawn(async move {
            let result = self.act(&command).await;
            let at = self.catch_up(&name).await;
            let is_send = command["do"] == "send";
            if let Some(chat) = self.chats().get_mut(&name)
                && (is_send || result.is_err())
            {
                chat.asked_at = None;
                chat.failure = match result {
                    Err(error) if is_send => Some(Failure { reason: error.to_string(), at }),
                    _ => None,
                };
            }
        });
    }

    async fn act(&self, command: &Value) -> Result<()> {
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
        self.chats().entry(name.clone()).or_default().thread = Some(thread.clone());
        match &*text(&command["do"]) {
            "send" => {
                let mut turn = client.submit(&thread, &words);
                drop(client);
                match turn.outcome().await {
                    // A lost connection decides nothing, and the projection has the rest.
                    Err(Error::Call(CallError::Lost)) | Ok(_) => {}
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
            "queue" => drop(client.queue(&thread, &words)),
            "review" => drop(client.review(&thread, &words)?.result().await?),
            "undo" => drop(client.undo(&thread)?.result().await?),
            "archive" => drop(client.archive(&thread)?.result().await?),
            "open" | "reload" => rejoin(&client, &thread).await?,
            "fork" => {
                let copy = client.fork(&thread).await?;
                self.chats().entry(text(&command["into"])).or_default().thread = Some(copy);
            }
            "answer" => {
                let card =
                    self.chats().get(&name).and_then(|chat| cards(&chat.approvals).next().cloned());
                let decision =
                    if command["with"] == "accept" { Decision::Accept } else { Decision::Decline };
                client.answer(&card.context("there is no card")?, &decision)?;
            }
            other => bail!("no such command: {other}"),
        }
        Ok(())
    }

    async fn list(&self) -> Result<Vec<Value>> {
        let client = self.connect().await?.read().await;
        let mut ids = Vec::new();
        let mut cursor = None;
        loop {
            let page = client.list(cursor.as_deref())?.result().await?;
            ids.extend(page["data"].as_array().into_iter().flatten().map(|one| one["id"].clone()));
            cursor = page["nextCursor"].as_str().map(str::to_owned);
            if cursor.is_none() {
                return Ok(ids);
            }
        }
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
            // If codex refuses, the client tries again before that chat's next turn.
            let _ = rejoin(&client, root).await;
        }
        Ok(())
    }

    async fn connect(&self) -> Result<&RwLock<Client>> {
        let mut options = Options::default();
        if let Some(deadline) = self.deadline {
            options = options.timeout(deadline);
        }
        let connect = async || -> Result<_> {
            let client = Client::connect_with(server()?, options).await?;
            let events = client.events();
            let client = Arc::new(RwLock::new(client));
            self.tasks().spawn(refuse_tool_calls(client.clone(), events));
            Ok(client)
        };
        Ok(self.client.get_or_try_init(connect).await?)
    }

    async fn session(&self, name: &str) -> Option<Session> {
        let thread = self.chats().get(name)?.thread.clone()?;
        self.client.get()?.read().await.changes(&thread, Default::default())
    }

    /// It reads only what has changed, since a session may be long, and returns how many turns the chat has.
    async fn catch_up(&self, name: &str) -> usize {
        let Some(client) = self.client.get() else { return 0 };
        let client = client.read().await;
        let mut chats = self.chats();
        let Some(chat) = chats.get_mut(name) else { return 0 };
        if let Some(changes) = chat.thread.as_ref().and_then(|id| client.changes(id, chat.version))
        {
            chat.turns.extend(own_turns(&changes).map(|turn| turn.id.clone()));
            chat.version = changes.version;
            for row in changes.approvals {
                match chat.approvals.iter_mut().rfind(|known| known.id == row.id) {
                    Some(known) => *known = row,
                    None => chat.approvals.push(row),
                }
            }
        }
        chat.turns.len()
    }

    async fn has_died(&self) -> bool {
        let Some(client) = self.client.get() else { return false };
        client.read().await.exit_status().is_some()
    }

    fn tasks(&self) -> MutexGuard<'_, JoinSet<()>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn chats(&self) -> MutexGuard<'_, BTreeMap<String, Chat>> {
        self.chats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// This app has no tools of its own, and a call of one is no question for its user.
async fn refuse_tool_calls(client: Arc<RwLock<Client>>, mut events: Events) {
    while let Some(event) = events.next().await {
        if let Event::Asked(request) = event
            && is_tool_call(&request)
        {
            // Its turn may have ended since.
            let _ = client.read().await.answer(&request, &Decision::Decline);
        }
    }
}

fn is_tool_call(request: &ApprovalRow) -> bool {
    request.method == "item/tool/call"
}

/// Brings a chat's rows up to date, and has codex send its open requests again.
async fn rejoin(client: &Client, root: &ThreadId) -> Result<()> {
    let threads = || client.changes(root, Default::default()).map_or(Vec::new(), |all| all.threads);
    if threads().first().is_some_and(|root| root.archived) {
        return Ok(());
    }
    client.resume(root)?.result().await?;
    // A child's open request comes back only with a resume of that child.
    for thread in threads() {
        if thread.parent.is_some() && thread.phase == Phase::Running {
            client.resume(&thread.id)?;
        }
    }
    Ok(())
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
