//! The words of a plan. `docs/fuzzing.md` describes each.

/// How it is known that codex may do something. Later ones are less sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// Real codex can be made to do it, and `fuzz --live` does.
    Staged,
    /// Today's codex could do it, by luck or under load.
    Chance,
    /// An older codex did.
    Older,
    /// A newer codex legally could.
    Newer,
}

macro_rules! words {
    ($($theme:ident $share:literal: $($word:ident $name:literal $origin:ident $weight:literal $(=> $plain:ident)?),*;)*) => {
        /// What a word is about. A session is drawn from some themes, and leaves the others out.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Theme { $($theme,)* /** More than one chat. No word is about that. */ Chats }

        /// One thing that can happen.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Word { $($($word,)*)* }

        impl Theme {
            /// Each theme, and in how many of 100 sessions it is.
            pub(super) const SHARES: &[(Self, u8)] = &[$((Self::$theme, $share),)* (Self::Chats, 30)];
        }

        impl Word {
            pub const ALL: &[Self] = &[$($(Self::$word,)*)*];

            pub fn name(self) -> &'static str {
                match self { $($(Self::$word => $name,)*)* }
            }

            pub fn theme(self) -> Theme {
                match self { $($(Self::$word)|* => Theme::$theme,)* }
            }

            pub fn origin(self) -> Origin {
                match self { $($(Self::$word => Origin::$origin,)*)* }
            }

            /// The more ordinary word that it is a form of.
            pub fn plain(self) -> Option<Self> {
                match self { $($($(Self::$word => Some(Self::$plain),)?)*)* _ => None }
            }

            /// How often it is drawn, among the words that are possible.
            pub(super) fn weight(self) -> u32 {
                match self { $($(Self::$word => $weight,)*)* }
            }
        }
    };
}

words! {
    Turns 100: Send "send" Staged 20, Stream "stream" Staged 8, Finish "finish" Staged 16,
        Say "say" Staged 5, End "end" Staged 12, Look "look" Staged 4, Reconnect "reconnect" Staged 14,
        Read "read" Staged 2, NoClientIds "no-client-ids" Staged 8;
    Texts 50: SendAgain "send-again" Staged 8 => Send, SayAgain "say-again" Staged 8 => Say,
        Reword "reword" Staged 8 => Finish, SayUnicode "say-unicode" Staged 4 => Say,
        SayLong "say-long" Staged 1 => Say;
    Markup 40: SendCode "send-code" Staged 16 => Send, SayCode "say-code" Staged 5 => Say,
        SayMarkdown "say-markdown" Staged 4 => Say, StreamCode "stream-code" Staged 5 => Stream;
    ManyTurns 10: SendOften "send-often" Staged 8 => Send;
    Phases 50: Comment "comment" Staged 6 => Say, Conclude "conclude" Staged 4 => Say,
        Think "think" Staged 4, Propose "propose" Staged 4 => Send;
    Commands 35: Run "run" Staged 3, RunFailing "run-failing" Staged 3 => Run;
    Cards 60: Ask "ask" Staged 8, AskFile "ask-file" Staged 2 => Ask,
        AskPermissions "ask-permissions" Staged 3 => Ask, AskQuestion "ask-question" Staged 2 => Ask,
        AskFolder "ask-folder" Staged 2 => AskPermissions, Accept "accept" Staged 7, Decline "decline" Staged 6 => Accept;
    Steering 45: Steer "steer" Staged 4, SteerByStart "steer-by-start" Staged 3 => Steer,
        SteerLate "steer-late" Staged 1 => End;
    Stops 50: Stop "stop" Staged 5, StopLate "stop-late" Staged 2 => End,
        StopRefused "stop-refused" Newer 2, StopUnanswered "stop-unanswered" Newer 1 => Stop;
    Compaction 40: Compact "compact" Staged 3, Overflow "overflow" Staged 3 => Run;
    Children 50: Spawn "spawn" Staged 8, SpawnUndeclared "spawn-undeclared" Newer 3 => Spawn,
        Report "report" Newer 6, AgentsV2 "agents-v2" Staged 12;
    Retries 35: Retry "retry" Staged 3, RetrySameId "retry-same-id" Staged 8 => Retry,
        RetryToTheLast "retry-to-the-last" Staged 1 => Retry, RetryOften "retry-often" Staged 2 => Retry;
    Failures 40: Fail "fail" Staged 3;
    Breaks 60: Die "die" Staged 4, Drop "drop" Staged 6,
        SkipReconnect "skip-reconnect" Staged 14 => Reconnect;
    Threads 45: Reload "reload" Staged 3, List "list" Staged 2, Archive "archive" Staged 3,
        Fork "fork" Staged 10, Undo "undo" Staged 8, Review "review" Staged 4;
    Queueing 25: Queue "queue" Staged 5;
    Others 40: OtherSend "other-send" Staged 8, OtherStop "other-stop" Staged 2,
        OtherAccept "other-accept" Staged 5, OtherChats "other-chats" Staged 2 => OtherSend,
        Open "open" Staged 14, StrayTurn "stray-turn" Newer 1, StrayAsk "stray-ask" Chance 20;
    Refusals 15: SendRefused "send-refused" Chance 4 => Send, SendOverloaded "send-overloaded" Chance 4 => Send;
    Delays 25: SendAnsweredLate "send-answered-late" Newer 20 => Send, GoIdle "go-idle" Newer 2;
    Unknowns 35: NewNotification "new-notification" Newer 2, NewRequest "new-request" Newer 2,
        NewItem "new-item" Newer 2, NewFields "new-fields" Newer 2 => Say, NewPhase "new-phase" Newer 2 => Say,
        NewStatus "new-status" Newer 1 => End, NewError "new-error" Newer 1 => Fail,
        NewDecisions "new-decisions" Newer 2 => Ask, SparseLimits "sparse-limits" Chance 1,
        TextIds "text-ids" Newer 16;
    Wire 35: CutWrites "cut-writes" Chance 10, CutCharacters "cut-characters" Chance 14,
        JoinWrites "join-writes" Chance 10, Junk "junk" Newer 1, Burst "burst" Chance 1 => Run,
        Stderr "stderr" Chance 1;
    Clock 30: SameTime "same-time" Chance 24, BackwardTime "backward-time" Newer 12;
    Closing 15: Close "close" Staged 0;
    Releases 30: OlderResults "older-results" Older 60, NewerResults "newer-results" Newer 60;
    // Each of these takes seconds, in which an app is only waited for.
    Pauses 6: Quiet "quiet" Staged 60;
    SilentTurn 6: GoSilent "go-silent" Chance 2;
    SilentResume 30: ReconnectUnanswered "reconnect-unanswered" Chance 240 => Reconnect;
    OptionalRequests 3: RefuseOptional "refuse-optional" Chance 240;
    StartUp 3: ExitAtStart "exit-at-start" Chance 120;
}

impl Theme {
    /// A client that trips over it loses frames or dies, and what then shows is chance.
    pub fn hides_its_cause(self) -> bool {
        matches!(self, Self::Wire | Self::Clock)
    }
}

impl Word {
    /// Whether codex refuses input, and the client sends it again.
    pub fn resends(self) -> bool {
        matches!(self, Self::SendRefused | Self::SendOverloaded | Self::SteerLate)
    }

    /// The user sends one prompt that is new, and codex takes it at once.
    pub(super) fn is_plain_prompt(self) -> bool {
        matches!(self, Self::Send | Self::SendCode)
    }

    /// It holds for the whole session, and so comes before anything has happened.
    pub(super) fn is_setting(self) -> bool {
        use Word::*;
        matches!(self, NoClientIds | AgentsV2 | TextIds | SameTime | BackwardTime | RefuseOptional)
            || self.theme() == Theme::Releases
            || self.cuts()
    }

    pub(super) fn cuts(self) -> bool {
        matches!(self, Self::CutWrites | Self::CutCharacters | Self::JoinWrites)
    }

    pub(super) fn has_thread(self) -> bool {
        use Word::*;
        !self.is_setting()
            && !matches!(
                self.base(),
                Look | List | Quiet | Reconnect | Die | Drop | Close | GoSilent | ExitAtStart
            )
    }

    /// Whether the server says nothing after it, and lives.
    pub fn is_silence(self) -> bool {
        matches!(self, Self::GoSilent | Self::ReconnectUnanswered)
    }

    /// Whether an app is told of a deadline, in a session that has it.
    pub(super) fn brings_deadline(self) -> bool {
        matches!(self, Self::Quiet | Self::RefuseOptional) || self.is_silence()
    }

    /// The word itself, or the most ordinary one that it is a form of.
    pub fn base(self) -> Self {
        self.plain().map_or(self, Self::base)
    }

    /// The rule that a client breaks if this alone makes it go wrong, whatever then shows.
    pub fn rule(self) -> Option<&'static str> {
        use Word::*;
        Some(match self {
            NewNotification => "UNK-1",
            NewRequest => "UNK-2",
            NewItem | NewFields | NewPhase | NewStatus | NewError | NewDecisions | SparseLimits => {
                "UNK-3"
            }
            OlderResults | NewerResults => "UNK-3",
            StrayAsk => "UNK-5",
            CutWrites | CutCharacters | JoinWrites | Burst | SayUnicode | SayLong => "WIRE-1",
            Stderr => "WIRE-4",
            Junk => "WIRE-7",
            _ => return None,
        })
    }
}
