//! The editor's calls: when each goes out, and what its response does.

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, ListSessionsResponse, SessionInfo,
};
use serde_json::{Value, from_value, json};

use super::cards::Kind;
use super::editor::{Chat, Editor};
use super::session::Session;
use super::{Version, v1, v2};
use crate::case::{Capability, TurnStatus};

/// How far the editor has come with the agent's process.
pub enum Link {
    Initializing,
    Ready {
        version: Version,
        /// The agent can send a session's history.
        loads: bool,
    },
    /// With the reason.
    Lost(String),
}

/// What a chat is to do, once those before it are done.
pub enum Task {
    /// Its session is the one of this thread.
    Find(String),
    /// Its session is a fork of this chat's.
    Fork(String),
    Load,
    Prompt(String),
    Cancel,
    Archive,
}

/// What a response is for. Most name a chat.
pub enum Call {
    Initialize,
    List,
    Create(String),
    /// With what the session showed before.
    Load(String, Option<Box<Session>>),
    Prompt(String),
    Archive(String),
    Close,
}

pub enum List {
    Unwanted,
    Wanted,
    /// With the pages so far.
    Asked(Vec<SessionInfo>),
    Read(Result<Vec<SessionInfo>, String>),
}

impl Call {
    pub fn is_prompt_of(&self, name: &str) -> bool {
        matches!(self, Self::Prompt(chat) if chat == name)
    }
}

impl Editor {
    /// To a new process. The params are those of both versions, since the agent chooses one.
    pub fn connect(&mut self) {
        self.link = Link::Initializing;
        let info = json!({ "name": "codex-conform", "version": env!("CARGO_PKG_VERSION") });
        let forms = json!({ "form": {} });
        let mut params = json!({
            "protocolVersion": self.offers.highest.number(),
            "clientInfo": info,
            "clientCapabilities": {
                "elicitation": forms,
                "subagents": {},
                "plan": {},
                "session": { "notices": {}, "compaction": {} },
            },
        });
        if self.offers.highest == Version::V2 {
            params["info"] = info;
            params["capabilities"] = json!({ "elicitation": forms });
        }
        self.call(METHODS.initialize, params, Call::Initialize);
        for chat in self.chats.values_mut().filter(|chat| chat.session.is_some()) {
            chat.tasks.push_back(Task::Load);
        }
    }

    /// The agent has gone, or is of no use.
    pub fn lose(&mut self, why: &str) {
        if self.loss().is_some() {
            return;
        }
        self.link = Link::Lost(why.into());
        self.cards.clear();
        for (id, call) in std::mem::take(&mut self.calls) {
            self.settle(id, call, Err(why.into()));
        }
        for name in Vec::from_iter(self.chats.keys().cloned()) {
            if !self.chat(&name).tasks.is_empty() {
                self.give_up(&name, why);
            }
        }
        self.sessions.lose(why);
    }

    /// The user closes every chat, and is then as if the agent had just started.
    pub fn close_all(&mut self) {
        let open = Vec::from_iter(self.chats.values().filter_map(|chat| chat.session.clone()));
        self.dismiss(|_, _| true);
        self.calls.retain(|_, call| matches!(call, Call::Initialize));
        for id in open {
            self.call(METHODS.session_close, json!({ "sessionId": id }), Call::Close);
        }
        self.chats.clear();
        self.sessions = Default::default();
        self.list = List::Unwanted;
        self.doubt = None;
        self.has_dropped_a_card = false;
    }

    pub fn is_closing(&self) -> bool {
        self.calls.values().any(|call| matches!(call, Call::Close))
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.link, Link::Ready { .. })
    }

    pub fn loss(&self) -> Option<&str> {
        if let Link::Lost(why) = &self.link { Some(why) } else { None }
    }

    pub fn ask_for_list(&mut self) {
        if !matches!(self.list, List::Asked(_)) {
            self.list = List::Wanted;
        }
        self.advance();
    }

    /// The ids of the sessions. None until the agent has answered.
    pub fn list(&self) -> Option<Result<Vec<String>, String>> {
        match &self.list {
            List::Read(Ok(all)) => {
                Some(Ok(all.iter().map(|one| one.session_id.to_string()).collect()))
            }
            List::Read(Err(why)) => Some(Err(why.clone())),
            _ => self.loss().map(|why| Err(why.into())),
        }
    }

    pub(super) fn version(&self) -> Version {
        match self.link {
            Link::Ready { version, .. } => version,
            _ => self.offers.highest,
        }
    }

    /// Sends all that waits for nothing.
    pub(super) fn advance(&mut self) {
        if !self.is_ready() {
            return;
        }
        for name in Vec::from_iter(self.chats.keys().cloned()) {
            while !self.chat(&name).is_loading
                && let Some(task) = self.chat(&name).tasks.pop_front()
            {
                if let Some(waiting) = self.begin(&name, task) {
                    self.chat(&name).tasks.push_front(waiting);
                    break;
                }
            }
        }
        if matches!(self.list, List::Wanted) {
            self.list = List::Asked(Vec::new());
            self.call(METHODS.session_list, json!({}), Call::List);
        }
    }

    /// Says whether a call had that id.
    pub(super) fn take_response(&mut self, id: &Value, result: Result<Value, String>) -> bool {
        let Some((id, call)) = id.as_u64().and_then(|id| self.calls.remove_entry(&id)) else {
            return false;
        };
        self.settle(id, call, result);
        self.advance();
        true
    }

    /// Gives the task back if it has to wait.
    fn begin(&mut self, name: &str, task: Task) -> Option<Task> {
        let place = json!({ "cwd": self.folder, "mcpServers": [] });
        let in_place = |session: Value| {
            let mut params = place.clone();
            params["sessionId"] = session;
            params
        };
        match (task, self.chat(name).session.clone()) {
            (Task::Find(thread), _) => return self.find(name, thread),
            (Task::Fork(source), _) => {
                let params = in_place(json!(self.chat(&source).session));
                self.create(name, METHODS.session_fork, params);
            }
            (task @ Task::Prompt(_), None) => {
                self.create(name, METHODS.session_new, place);
                return Some(task);
            }
            (_, None) => {}
            (Task::Load, Some(session)) => self.load(name, &session, in_place(json!(session))),
            (Task::Prompt(text), Some(session)) => self.prompt(name, &session, text),
            (Task::Cancel, Some(session)) => self.cancel(&session),
            (Task::Archive, Some(session)) => {
                let params = json!({ "sessionId": session });
                self.call(METHODS.session_archive, params, Call::Archive(name.into()));
            }
        }
        None
    }

    fn create(&mut self, name: &str, method: &str, params: Value) {
        self.chat(name).is_loading = true;
        self.call(method, params, Call::Create(name.into()));
    }

    /// An agent with ids of its own has the thread's somewhere in its list, or lists no other session.
    fn find(&mut self, name: &str, thread: String) -> Option<Task> {
        if self.offers.has_thread_ids() {
            self.chat(name).session = Some(thread);
            return None;
        }
        let listed = match std::mem::replace(&mut self.list, List::Unwanted) {
            List::Read(listed) => listed.unwrap_or_default(),
            asked => {
                self.list = if matches!(asked, List::Asked(_)) { asked } else { List::Wanted };
                return Some(Task::Find(thread));
            }
        };
        let named = listed.iter().find(|one| json!(one).to_string().contains(&thread));
        let only = if listed.len() == 1 { listed.first() } else { None };
        self.chat(name).session = named.or(only).map(|one| one.session_id.to_string());
        if named.is_none() {
            self.doubt = Some("`session/list` does not say which session has the thread".into());
        }
        None
    }

    fn load(&mut self, name: &str, id: &str, mut params: Value) {
        let Link::Ready { version, loads } = self.link else { return };
        let mut before = None;
        if loads {
            before = Some(Box::new(self.sessions.get_mut(id).clone()));
            self.sessions.get_mut(id).clear();
        }
        if version == Version::V2 {
            params["replayFrom"] = json!({ "type": "start" });
        }
        let is_load = version == Version::V1 && loads;
        let method = if is_load { METHODS.session_load } else { METHODS.session_resume };
        self.chat(name).is_loading = true;
        self.call(method, params, Call::Load(name.into(), before));
    }

    fn prompt(&mut self, name: &str, id: &str, text: String) {
        let params = json!({ "sessionId": id, "prompt": [{ "type": "text", "text": text }] });
        let call = self.call(METHODS.session_prompt, params, Call::Prompt(name.into()));
        let is_turn = self.version() == Version::V1;
        let session = self.sessions.get_mut(id);
        if is_turn {
            session.begin_turn();
        }
        session.add_prompt(call, text);
    }

    /// ACP has the editor end the session's tool calls and requests for permission too.
    fn cancel(&mut self, id: &str) {
        let params = json!({ "sessionId": id });
        self.outgoing
            .push(json!({ "jsonrpc": "2.0", "method": METHODS.session_cancel, "params": params }));
        self.sessions.get_mut(id).tools.stop();
        self.dismiss(|_, card| {
            card.session.as_deref() == Some(id) && matches!(card.kind, Kind::Permission { .. })
        });
    }

    fn call(&mut self, method: &str, params: Value, call: Call) -> u64 {
        let id = self.next_id;
        self.next_id += 1;
        self.calls.insert(id, call);
        self.outgoing
            .push(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        id
    }

    fn settle(&mut self, id: u64, call: Call, result: Result<Value, String>) {
        match (call, result) {
            (Call::Initialize, result) => {
                if let Err(why) = result.and_then(|result| self.take_version(result)) {
                    self.lose(&format!("`initialize` has failed: {why}"));
                }
            }
            // An agent need not have that call.
            (Call::Close, _) => {}
            (Call::List, result) => self.take_page(result),
            (Call::Create(name), Ok(result)) => self.take_session(&name, result),
            (Call::Load(name, _), Ok(_)) => {
                self.chat(&name).is_loading = false;
                let session = self.session(&name);
                session.is_from_history = !session.is_running;
            }
            (Call::Load(name, Some(before)), Err(why)) => {
                *self.session(&name) = *before;
                self.give_up(&name, &why);
            }
            (Call::Create(name) | Call::Load(name, None), Err(why)) => self.give_up(&name, &why),
            (Call::Prompt(name), result) => self.end_prompt(&name, id, result),
            (Call::Archive(name), Ok(_)) => drop(self.chats.remove(&name)),
            (Call::Archive(name), Err(why)) => self.session(&name).fail(&why),
        }
    }

    fn take_version(&mut self, result: Value) -> Result<(), String> {
        let (version, offered) = match result["protocolVersion"].as_u64() {
            Some(1) => (Version::V1, v1::capabilities(result)),
            Some(2) if self.offers.highest == Version::V2 => {
                (Version::V2, v2::capabilities(result))
            }
            _ => {
                let asked = self.offers.highest;
                return Err(format!(
                    "{asked} was asked for, and the agent has chosen {}",
                    result["protocolVersion"]
                ));
            }
        };
        let offered =
            offered.map_err(|error| format!("its result is not that of {version}: {error}"))?;
        self.link = Link::Ready { version, loads: offered.contains(&Capability::Reload) };
        self.offers.set_version(version);
        offered.into_iter().for_each(|one| self.offers.add(one));
        Ok(())
    }

    fn take_page(&mut self, result: Result<Value, String>) {
        let List::Asked(all) = &mut self.list else { return };
        let read =
            |result| from_value::<ListSessionsResponse>(result).map_err(|error| error.to_string());
        match result.and_then(read) {
            Ok(page) => {
                all.extend(page.sessions);
                match page.next_cursor {
                    Some(cursor) => {
                        _ = self.call(METHODS.session_list, json!({ "cursor": cursor }), Call::List)
                    }
                    None => self.list = List::Read(Ok(std::mem::take(all))),
                }
            }
            Err(why) => self.list = List::Read(Err(why)),
        }
    }

    fn take_session(&mut self, name: &str, mut result: Value) {
        let Some(id) = result["sessionId"].as_str().map(String::from) else {
            return self.give_up(name, "the agent's result has no `sessionId`");
        };
        if let Ok(commands) = from_value::<Vec<_>>(result["availableCommands"].take()) {
            v2::add_commands(&commands, &self.offers);
        }
        self.offers.add_session(&id);
        let has_history = self.sessions.get(&id).and_then(Session::replies).is_some();
        let chat = self.chat(name);
        // A fork may have come with its history.
        if has_history && matches!(chat.tasks.front(), Some(Task::Load)) {
            chat.tasks.pop_front();
        }
        chat.session = Some(id);
        chat.is_loading = false;
    }

    fn end_prompt(&mut self, name: &str, call: u64, result: Result<Value, String>) {
        let version = self.version();
        let session = self.session(name);
        if result.is_ok() {
            session.confirm_prompt(call);
        }
        match (version, result) {
            (Version::V1, Ok(result)) => session.end_turn(Some(v1::outcome(result))),
            (Version::V2, Ok(_)) => {}
            // A steer is refused, and the turn goes on.
            (Version::V2, Err(_)) if session.is_running => {}
            (_, Err(why)) => session.fail(&why),
        }
        // An agent of v1 may have no way to take a request back, or to say that a call was cut off.
        if version == Version::V1 && session.outcome != Some(TurnStatus::Completed) {
            session.tools.stop();
            let id = self.chat(name).session.clone();
            // With no response, since one of them may be a sub-agent's and still open.
            self.has_dropped_a_card |= self.cards.iter().any(|(_, card)| card.session == id);
            self.cards.retain(|(_, card)| card.session != id);
        }
    }

    /// What waited for the chat's session is dropped.
    fn give_up(&mut self, name: &str, why: &str) {
        self.session(name).fail(why);
        let chat = self.chat(name);
        chat.tasks.clear();
        chat.is_loading = false;
    }

    fn chat(&mut self, name: &str) -> &mut Chat {
        self.chats.entry(name.into()).or_default()
    }

    fn session(&mut self, name: &str) -> &mut Session {
        let chat = self.chats.entry(name.into()).or_default();
        match &chat.session {
            Some(id) => self.sessions.get_mut(id),
            None => &mut chat.draft,
        }
    }
}
