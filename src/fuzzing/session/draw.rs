//! Makes a plan of random bytes, from the steps that are possible at each point.

use arbitrary::Unstructured;

use super::codex::Codex;
use super::moves::{CHATS, THREADS};
use super::templates::Templates;
use super::{Move, Plan, Theme, Word};

const MOST_STEPS: usize = 48;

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
        let mut roll = |most: u32| bytes.int_in_range(0..=most - 1).unwrap_or(0);
        // A bug needs few things at once, and they meet more often where the others are left out.
        let themes = Theme::SHARES.iter().filter(|(_, share)| roll(100) < u32::from(*share));
        let themes = Vec::from_iter(
            themes.map(|(theme, _)| *theme).filter(|theme| (scope.has_theme)(*theme)),
        );
        let is_in = |step: &Move| {
            let has_thread = !(1..CHATS).contains(&step.thread) || themes.contains(&Theme::Chats);
            has_thread && themes.contains(&step.word.theme()) && (scope.has_word)(step.word)
        };
        // A client that cannot decline accepts each request as it comes.
        let (has_cards, can_open) = ((scope.has_word)(Word::Decline), (scope.has_word)(Word::Open));
        let is_fit = |codex: &Codex, step: Move| {
            codex.obstacle(step).is_none()
                && (can_open || step.word.base() != Word::OtherSend || codex.knows(step.thread))
                && !(scope.is_for_app && codex.unfairness(step).is_some())
        };
        let all = Vec::from_iter(every_move().filter(is_in));

        let (mut steps, mut codex) = (Vec::new(), Codex::new(templates));
        let length = 8 + roll((MOST_STEPS - 8) as u32) as usize;
        while steps.len() < length && !bytes.is_empty() {
            let mut roll = |most: u32| bytes.int_in_range(0..=most - 1).unwrap_or(0);
            let fit = Vec::from_iter(all.iter().copied().filter(|step| is_fit(&codex, *step)));
            let total: u32 = fit.iter().map(|step| step.word.weight()).sum();
            let mut left = roll(total.max(1));
            let picked = fit.into_iter().find(|step| {
                left.checked_sub(step.word.weight()).map(|rest| left = rest).is_none()
            });
            let Some(mut step) = picked else { break };

            if matches!(step.word, Word::Die | Word::Drop) && roll(2) == 0 {
                let cut =
                    Move { after: Some(roll(codex.frames_of_last_step().max(1)) as usize), ..step };
                let whole = [&steps[..], &[cut]].concat();
                let played = Codex::through(templates, &whole).ok();
                if let Some(played) =
                    played.filter(|played| !scope.is_for_app || played.unfair.is_none())
                {
                    (steps, codex) = (whole, played);
                    continue;
                }
            }
            loop {
                codex.play(step, None);
                steps.push(step);
                step.word = Word::Accept;
                if has_cards || !is_fit(&codex, step) {
                    break;
                }
            }
        }
        let ending = [Word::Reconnect, Word::Close].map(Move::of);
        for step in ending.into_iter().filter(is_in) {
            if is_fit(&codex, step) {
                codex.play(step, None);
                steps.push(step);
            }
        }
        // Hardly an app sends that input again, and without it no later step can be played.
        let refusal = steps.iter().position(|step| step.word == Word::SendRefused);
        steps.truncate(refusal.filter(|_| scope.is_for_app).map_or(usize::MAX, |at| at + 1));
        let mut plan = Self { codex: templates.version.clone(), steps };
        plan.name_chats();
        Some(plan)
    }
}

fn every_move() -> impl Iterator<Item = Move> {
    Word::ALL.iter().flat_map(|word| {
        let threads = 0..if word.has_thread() { THREADS.len() } else { 1 };
        threads.flat_map(move |thread| {
            // Each parent has two names to give, so that spawns are not most of what is possible.
            let children = match word.base() {
                Word::Spawn => (CHATS + thread % 3)..(CHATS + thread % 3 + 2),
                _ => 0..1,
            };
            children.map(move |child| Move { thread, child, ..Move::of(*word) })
        })
    })
}
