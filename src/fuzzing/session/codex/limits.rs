//! Which steps can happen at a point.

use super::thread::FORKED;
use super::{Codex, Link, State};
use crate::fuzzing::session::plan_step::CHATS;
use crate::fuzzing::session::script::MOST_RETRIES;
use crate::fuzzing::session::session_state::{COMPACTION, INPUT, MESSAGE, Turn, uuid};
use crate::fuzzing::session::{PlanStep, Theme, Word};

/// How many sub-agents codex lets a chat have with `agents-v2`.
const MOST_AGENTS: usize = 3;

pub(super) type Obstacle = Option<&'static str>;

pub(super) fn unless(is_so: bool, why: &'static str) -> Obstacle {
    if is_so { None } else { Some(why) }
}

impl Codex {
    /// Why the step cannot happen now.
    pub fn obstacle(&self, step: PlanStep) -> Obstacle {
        use Word::*;
        let word = step.word;
        let is_up = self.link == Link::Up;
        let has_chat = self.session.known().next().is_some();
        match word {
            _ if self.link == Link::Closed => Some("the app is closed"),
            _ if self.link == Link::Hopeless => Some("no server answers any more"),
            _ if self.last.is_some_and(|last| last.word == SkipReconnect)
                && !word.is_plain_prompt() =>
            {
                Some("`skip-reconnect` is followed by `send` or `send-code`")
            }
            _ if self.has_queued() && !self.may_come_before_queued(step) => {
                Some("a queued prompt waits, so its turn must go on to complete")
            }
            // The generator knows neither what history makes of a review, nor a resume of an archived thread.
            Die | Drop
                if self.session.threads.iter().any(|one| one.has_review || one.is_archived) =>
            {
                Some("no break is generated after a review or an archive")
            }
            List => unless(is_up && has_chat, "no chat is connected"),
            _ if word.is_setting() => unless(
                self.link == Link::Unopened,
                "a word for the whole session must come before the other steps",
            )
            .or(unless(
                self.settings.iter().all(|other| {
                    *other != word
                        && !(other.theme() == word.theme()
                            && (word.cuts()
                                || matches!(word.theme(), Theme::Clock | Theme::Releases)))
                }),
                "that has been set",
            )),
            Look => unless(
                has_chat && self.last.is_some_and(|last| last.word != Look),
                "there is nothing new to see",
            ),
            Reconnect => unless(
                matches!(self.link, Link::Dropped | Link::Dead),
                "the connection is not lost",
            ),
            SkipReconnect | ReconnectUnanswered => {
                unless(self.link == Link::Dead, "the server has not died")
            }
            ExitAtStart => unless(self.link == Link::Unopened, "a server has started"),
            Quiet | GoSilent => unless(
                self.runtimes.iter().any(|one| one.is_followed && one.state != State::Idle),
                "the client follows no turn that is running",
            ),
            Die if step.after.is_none() && self.link == Link::Dropped => None,
            Die | Drop | Close => unless(is_up && has_chat, "no chat is connected").or(unless(
                self.runtimes.iter().all(|runtime| runtime.undeclared.is_none()),
                "a child is yet to be declared",
            )),
            _ if self.link == Link::Dead => Some("no server runs"),
            _ => self.obstacle_on_thread(step),
        }
    }

    fn obstacle_on_thread(&self, PlanStep { word, thread, child, .. }: PlanStep) -> Obstacle {
        use Word::*;
        let own = &self.session.threads[thread];
        let runtime = &self.runtimes[thread];
        let is_chat = thread < CHATS;
        let is_idle = runtime.state == State::Idle;
        let is_sampling = runtime.state == State::Sampling;
        if own.is_archived {
            return Some("that chat is archived");
        }
        if own.has_review
            && (matches!(word, Read | Reload | Undo | Review) || word.theme() == Theme::Others)
        {
            return Some("no history is generated after a review");
        }
        if word == Fork {
            return unless(
                is_chat && !own.exists,
                "it names the chat that it makes, which must be new",
            )
            .or_else(|| self.obstacle_to_changing(FORKED, "=thread/fork"))
            .or(unless(
                !self.session.threads[FORKED].has_review,
                "no history is generated after a review",
            ));
        }
        if !own.exists {
            let is_start = matches!(
                word,
                Send | SendCode
                    | SendOften
                    | SendAnsweredLate
                    | SendRefused
                    | SendOverloaded
                    | Propose
                    | OtherSend
                    | OtherChats
            );
            return unless(is_chat && is_start, "there is no such thread")
                .or(unless(matches!(self.link, Link::Unopened | Link::Up), "the client is away"))
                .or(self.obstacle_to_resending(word));
        }
        let heard = unless(runtime.is_followed, "the client does not follow that thread");
        let idle = unless(is_chat && is_idle, "it takes a chat in which no turn is running");
        let running = unless(!is_idle, "no turn is running");
        let sampling = unless(is_sampling, "the model is not replying");
        let between = sampling.or(unless(runtime.open.is_none(), "a message is streaming"));
        let is_compacting = matches!(runtime.state, State::Compacting { .. });
        let is_last = runtime.waiting.is_empty() && !runtime.has_child_news;
        let settled = unless(is_last, "the model has more to read");
        let not_full = unless(!runtime.is_full, "a compaction is due");
        let chat = unless(is_chat, "that is a child");
        let is_reply = matches!(word, Propose | OtherChats | SendOften)
            || (is_sampling && !matches!(word, Run | Stop | OtherStop | Open | Read | Reload));
        match word {
            // Else it breaks into the response, at a point that depends on the version.
            _ if runtime.has_old_child_news && is_reply => {
                Some("with agents-v2, the turn after a child's end begins with `run`")
            }
            Open => unless(
                self.link == Link::Up && is_chat && !own.is_known,
                "it takes a chat that only another client has had",
            ),
            Read => heard.or(unless(own.is_known, "it is yet to be declared")),
            Reload => heard.or(chat),
            Archive => self.obstacle_to_changing(thread, "=thread/archive"),
            Review => self.obstacle_to_changing(thread, "=review/start").or(unless(
                self.session.threads.iter().all(|one| !one.has_review),
                "a plan has one review",
            )),
            Undo => {
                let latest = own.kept_turns().next_back().map(|index| &own.turns[index]);
                let has_input = |turn: &Turn| {
                    !turn.is_unstarted
                        && turn.items.iter().any(|item| self.session.items[*item].kind == INPUT)
                };
                let key = if self.templates.has("=thread/rollback") {
                    "=thread/rollback"
                } else {
                    "=thread/revert"
                };
                self.obstacle_to_changing(thread, key).or(unless(
                    latest.is_some_and(has_input),
                    "its latest turn has no prompt of its own",
                ))
            }
            Queue => heard.or(chat).or(sampling).or(settled).or(unless(
                runtime.is_in_use && self.held_response.is_none(),
                "the client has not heard that the turn is its own",
            )),
            Propose | SendOften => heard.or(idle).or(not_full),
            OtherSend => idle,
            StrayAsk => heard.or(idle),
            OtherChats => idle.or(not_full).or(unless(
                !runtime.is_followed && own.turns.len() < 10,
                "the client would hear it",
            )),
            OtherStop => running,
            SteerLate | StopLate => {
                heard.or(chat).or(between).or(settled).or(self.obstacle_to_resending(word))
            }
            AskFile if runtime.has_grant => Some("it has permissions"),
            AskFolder if self.templates.folder_permissions.is_none() => {
                Some("this version's corpus has no such request; add that version again")
            }
            AskQuestion => between.or(chat),
            Overflow => between.or(settled),
            Think => between
                .or(unless(!self.has_just_thought(thread), "history would merge the two thoughts")),
            RetrySameId => heard
                .or(sampling)
                .or(unless(runtime.open.is_some(), "no message is streaming"))
                .or(self.obstacle_to_retry(thread)),
            Reword => heard.or(unless(runtime.open.is_some(), "no message is streaming")),
            NewStatus => between.or(settled),
            Report => heard
                .or(between)
                .or(unless(!is_chat && self.has(AgentsV2), "it is no child of agents-v2")),
            _ => match word.base() {
                Send => heard.or(idle).or(self.obstacle_to_resending(word)),
                Steer => heard.or(chat).or(running).or(unless(!is_compacting, "it is compacting")),
                Stop | StopRefused => {
                    heard.or(running).or(unless(own.is_known, "it is yet to be declared"))
                }
                Compact => heard
                    .or(chat)
                    .or(unless(is_idle || is_sampling, "it is busy with something else"))
                    .or(settled),
                Accept => heard.or(self.obstacle_to_answer(thread)),
                OtherAccept => self.obstacle_to_answer(thread),
                Spawn => heard.or(between).or(self.obstacle_to_spawn(thread, child)),
                Ask | NewRequest if !own.is_known && !is_chat => Some("it is yet to be declared"),
                Stream => sampling,
                Finish => sampling.or(unless(runtime.open.is_some(), "no message is streaming")),
                Say | Run | Ask => between,
                Retry => sampling.or(self.obstacle_to_retry(thread)),
                End if is_compacting => self.obstacle_to_ending(thread),
                End => sampling.or(self.obstacle_to_ending(thread)),
                Fail => unless(is_sampling || is_compacting, "the model is not replying")
                    .or(if is_compacting { None } else { settled })
                    .or(self.obstacle_to_ending(thread)),
                _ => heard.or(between),
            },
        }
    }

    /// For an archive, a fork, an undo or a review. `key` is that of the template which it takes.
    fn obstacle_to_changing(&self, thread: usize, key: &str) -> Obstacle {
        let own = &self.session.threads[thread];
        let runtime = &self.runtimes[thread];
        let has_child = self.session.threads.iter().any(|one| one.parent == Some(thread));
        let items =
            own.turns.iter().flat_map(|turn| &turn.items).map(|item| &self.session.items[*item]);
        let is_plain = own.turns.iter().all(|turn| !turn.was_killed)
            && items.clone().all(|item| item.kind != COMPACTION)
            && items.clone().filter(|item| item.kind == INPUT).count() <= own.turns.len()
            && !runtime.is_full;
        unless(
            self.templates.has(key),
            "this version's corpus has no such request; add that version again",
        )
        .or(unless(
            thread < CHATS && runtime.is_followed && !own.is_archived,
            "it takes a chat that the client follows",
        ))
        .or(unless(
            runtime.state == State::Idle && own.kept_turns().next().is_some(),
            "it takes a chat whose turn has ended",
        ))
        .or(unless(
            !has_child && is_plain,
            "it is not generated after a child, a steer, a compaction or a death in a turn",
        ))
    }

    fn has_queued(&self) -> bool {
        self.runtimes.iter().any(|runtime| !runtime.queued.is_empty())
    }

    /// Apps differ in what becomes of a queue if its turn is stopped, fails or is cut off.
    fn may_come_before_queued(&self, PlanStep { word, thread, .. }: PlanStep) -> bool {
        use Word::*;
        let is_progress =
            matches!(word.base(), Stream | Finish | Say | Think | Run | Retry | Ask | Accept);
        word == Look
            || (!self.runtimes[thread].queued.is_empty()
                && (is_progress || matches!(word, End | Queue)))
    }

    fn obstacle_to_resending(&self, word: Word) -> Obstacle {
        unless(
            !word.resends() || !self.has(Word::NoClientIds),
            "input with no id cannot be sent again",
        )
    }

    fn obstacle_to_retry(&self, thread: usize) -> Obstacle {
        unless(self.runtimes[thread].retries < MOST_RETRIES, "no retry is left")
    }

    fn obstacle_to_answer(&self, thread: usize) -> Obstacle {
        unless(matches!(self.runtimes[thread].state, State::Asking(_)), "no request is open")
    }

    /// With `agents-v2`, news of a child breaks into its parent's response at a point that cannot be foreseen.
    fn obstacle_to_ending(&self, thread: usize) -> Obstacle {
        if !self.has(Word::AgentsV2) {
            return None;
        }
        let parent = self.session.threads[thread].parent;
        let is_over = |parent: usize| {
            self.runtimes[parent].state == State::Idle
                && self.session.threads[parent].turns.last().is_some_and(|turn| {
                    turn.items
                        .iter()
                        .any(|item| self.session.items[*item].json["agentThreadId"] == uuid(thread))
                })
        };
        unless(
            parent.is_none_or(is_over),
            "with agents-v2, a child ends between its parent's turns",
        )
    }

    fn obstacle_to_spawn(&self, parent: usize, child: usize) -> Obstacle {
        let children = self.session.threads[CHATS..].iter().filter(|one| one.exists).count();
        unless(!self.session.threads[child].exists, "that child exists")
            .or(unless(self.session.threads[parent].is_known, "the parent is yet to be declared"))
            .or(unless(
                !self.has(Word::AgentsV2) || parent < CHATS,
                "with agents-v2, a child has no children",
            ))
            .or(unless(
                !self.has(Word::AgentsV2) || children < MOST_AGENTS,
                "there are too many children",
            ))
    }

    fn has_just_thought(&self, thread: usize) -> bool {
        let items =
            self.session.threads[thread].turns.last().into_iter().flat_map(|turn| &turn.items);
        let mut saved =
            items.map(|item| &self.session.items[*item]).filter(|item| item.end.is_some());
        let last =
            saved.rfind(|item| [INPUT, MESSAGE, COMPACTION, "reasoning"].contains(&item.kind));
        last.is_some_and(|item| item.kind == "reasoning")
    }

    /// Why that break cannot come in the middle of `step`.
    pub(super) fn obstacle_to_cut(&self, step: PlanStep) -> Obstacle {
        use Word::*;
        let has_two_parts = matches!(
            step.word,
            SendRefused | SendOverloaded | SteerLate | NewRequest | GoIdle | Reword | Open | Read
        );
        let has_many_parts = matches!(step.word, SendOften | StrayAsk | Queue)
            || step.word.theme() == Theme::Threads
            || self.has_queued();
        let is_whole =
            !step.word.has_thread() || has_two_parts || has_many_parts || step.word.base() == Spawn;
        let runtime = &self.runtimes[step.thread];
        unless(
            !is_whole
                && runtime.undeclared.is_none()
                && runtime.reused.is_none()
                && self.held_response.is_none(),
            "the step before it cannot be cut",
        )
        .or(unless(runtime.is_followed, "the client does not follow that thread before the step"))
    }
}
