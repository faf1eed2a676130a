//! Makes a plan of random bytes, from the steps that are possible at each point.

use arbitrary::Unstructured;

use super::codex::Codex;
use super::plan_step::{CHATS, THREADS};
use super::templates::Templates;
use super::{Plan, PlanStep, Theme, Word};

const MOST_STEPS: usize = 48;

/// Each takes seconds, and two outlast an app's deadline.
const MOST_PAUSES: usize = 2;

/// What a plan may hold.
pub struct Scope<'a> {
    pub has_word: &'a dyn Fn(Word) -> bool,
    pub has_theme: &'a dyn Fn(Theme) -> bool,
    /// It must be fair to any app.
    pub is_for_app: bool,
}

impl Scope<'_> {
    pub const ALL: Self = Self { has_word: &|_| true, has_theme: &|_| true, is_for_app: false };
}

impl Plan {
    /// As many bytes as the longest plan takes.
    pub const BYTES: usize = 256;

    /// None unless `codex` is a built-in version.
    pub fn draw(codex: &str, scope: &Scope<'_>, bytes: &mut Unstructured<'_>) -> Option<Self> {
        let templates = Templates::of(codex)?;
        let themes = draw_themes(scope, bytes);
        let mut draft =
            Draft { scope, templates, themes, steps: Vec::new(), codex: Codex::new(templates) };
        let moves = Vec::from_iter(every_move().filter(|step| draft.is_in_scope(*step)));
        let length = 8 + roll(bytes, (MOST_STEPS - 8) as u32) as usize;
        while draft.steps.len() < length && !bytes.is_empty() {
            let Some(step) = draft.pick(&moves, bytes) else { break };
            let is_break = matches!(step.word, Word::Die | Word::Drop);
            if is_break && roll(bytes, 2) == 0 && draft.add_inside_last_step(step, bytes) {
                continue;
            }
            draft.add(step);
            draft.accept_requests(step);
        }
        let mut plan = Self { codex: templates.version.clone(), steps: draft.finish() };
        plan.name_chats();
        Some(plan)
    }
}

/// A number below `limit`, or 0 once the bytes have run out.
fn roll(bytes: &mut Unstructured<'_>, limit: u32) -> u32 {
    bytes.int_in_range(0..=limit - 1).unwrap_or(0)
}

/// A bug needs few things at once, and they meet more often where the others are left out.
fn draw_themes(scope: &Scope<'_>, bytes: &mut Unstructured<'_>) -> Vec<Theme> {
    let mut themes = Vec::new();
    for &(theme, share) in Theme::SHARES {
        if roll(bytes, 100) < u32::from(share) && (scope.has_theme)(theme) {
            themes.push(theme);
        }
    }
    // A pause matters most after a command, and is fair only with one thread and no steering.
    if themes.contains(&Theme::Pauses) && (scope.has_theme)(Theme::Commands) {
        themes.retain(|theme| !matches!(theme, Theme::Chats | Theme::Children | Theme::Steering));
        themes.push(Theme::Commands);
    }
    themes
}

/// A plan that is being drawn.
struct Draft<'a> {
    scope: &'a Scope<'a>,
    templates: &'static Templates,
    themes: Vec<Theme>,
    steps: Vec<PlanStep>,
    /// It has played `steps`.
    codex: Codex,
}

impl Draft<'_> {
    fn is_in_scope(&self, step: PlanStep) -> bool {
        let has_thread = !(1..CHATS).contains(&step.thread) || self.themes.contains(&Theme::Chats);
        has_thread && self.themes.contains(&step.word.theme()) && (self.scope.has_word)(step.word)
    }

    fn can_come_next(&self, step: PlanStep) -> bool {
        // A client that cannot open a chat would never see one that another client began.
        let is_unseen = || {
            step.word.base() == Word::OtherSend
                && !self.codex.knows(step.thread)
                && !(self.scope.has_word)(Word::Open)
        };
        let is_unfair = || self.scope.is_for_app && self.codex.unfairness(step).is_some();
        let is_too_slow = || {
            let pauses = self.steps.iter().filter(|step| step.word == Word::Quiet);
            step.word == Word::Quiet && pauses.count() >= MOST_PAUSES
        };
        self.codex.obstacle(step).is_none() && !is_unseen() && !is_unfair() && !is_too_slow()
    }

    /// One of the moves that can come next, by their weights.
    fn pick(&self, moves: &[PlanStep], bytes: &mut Unstructured<'_>) -> Option<PlanStep> {
        let possible =
            Vec::from_iter(moves.iter().copied().filter(|step| self.can_come_next(*step)));
        let total: u32 = possible.iter().map(|step| step.word.weight()).sum();
        let mut left = roll(bytes, total.max(1));
        for step in possible {
            if left < step.word.weight() {
                return Some(step);
            }
            left -= step.word.weight();
        }
        None
    }

    fn add(&mut self, step: PlanStep) {
        self.codex.play(step, None);
        self.steps.push(step);
    }

    /// Puts a break between two frames of the last step, and says whether that was possible.
    fn add_inside_last_step(&mut self, step: PlanStep, bytes: &mut Unstructured<'_>) -> bool {
        let after = roll(bytes, self.codex.frames_of_last_step().max(1)) as usize;
        let mut steps = self.steps.clone();
        steps.push(PlanStep { after: Some(after), ..step });
        let Ok(codex) = Codex::through(self.templates, &steps) else { return false };
        if self.scope.is_for_app && codex.unfair.is_some() {
            return false;
        }
        self.steps = steps;
        self.codex = codex;
        true
    }

    /// A client that cannot decline accepts each request as it comes.
    fn accept_requests(&mut self, last: PlanStep) {
        let accept = PlanStep { word: Word::Accept, ..last };
        while !(self.scope.has_word)(Word::Decline) && self.can_come_next(accept) {
            self.add(accept);
        }
    }

    fn finish(mut self) -> Vec<PlanStep> {
        for step in [Word::Reconnect, Word::Close].map(PlanStep::of) {
            if self.is_in_scope(step) && self.can_come_next(step) {
                self.add(step);
            }
        }
        // Hardly an app sends that input again, and without it no later step can be played.
        let refusal = self.steps.iter().position(|step| step.word == Word::SendRefused);
        if self.scope.is_for_app
            && let Some(at) = refusal
        {
            self.steps.truncate(at + 1);
        }
        self.steps
    }
}

fn every_move() -> impl Iterator<Item = PlanStep> {
    Word::ALL.iter().flat_map(|word| {
        let threads = 0..if word.has_thread() { THREADS.len() } else { 1 };
        threads.flat_map(move |thread| {
            // Each parent has two names to give, so that spawns are not most of what is possible.
            let children = match word.base() {
                Word::Spawn => (CHATS + thread % 3)..(CHATS + thread % 3 + 2),
                _ => 0..1,
            };
            children.map(move |child| PlanStep { thread, child, ..PlanStep::of(*word) })
        })
    })
}
