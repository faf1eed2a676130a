//! Only speed, for most of a session's frames. A port can leave it out.

use super::{
    Reducer,
    signal::{Signal, Wired},
};
use crate::wire::{
    likeness::Likeness,
    tolerant::{Read, Text},
    view::ItemNotification,
};

/// The latest delta that was read in full.
#[derive(Default)]
pub(super) struct LastDelta {
    likeness: Likeness,
    kind: &'static str,
    /// Its method, thread, turn and item.
    names: [String; 4],
}

impl Reducer {
    /// Applies a frame of the server's if it is about an item, and says whether it was.
    pub(super) fn applied_quickly(&mut self, bytes: &[u8]) -> bool {
        let mut last = self.last_delta.take().unwrap_or_default();
        let is_applied =
            self.like_the_last(&last, bytes).or_else(|| self.about_an_item(&mut last, bytes));
        self.last_delta = Some(last);
        is_applied.is_some()
    }

    fn like_the_last(&mut self, last: &LastDelta, bytes: &[u8]) -> Option<()> {
        let text = Text::read(last.likeness.text_of(bytes)?)?;
        let ([method, thread, turn, item], kind) = (&last.names, last.kind);
        let delta = Signal::Delta { turn: turn.into(), kind, item: item.into(), text, part: None };
        self.deliver(thread, Some(method), delta, bytes);
        Some(())
    }

    fn about_an_item(&mut self, last: &mut LastDelta, bytes: &[u8]) -> Option<()> {
        let ItemNotification { method, params, .. } = ItemNotification::of(bytes)?;
        let wired = Wired::of_method(method)?;
        if let (
            Wired::Delta(kind),
            Some(thread),
            Some(turn),
            Some(item),
            Some(Text::Borrowed(text)),
        ) = (wired, &params.thread, &params.turn_id, &params.item_id, &params.delta)
        {
            // Another member than the params could have a `delta` too.
            let learned =
                last.likeness.learn(bytes).filter(|own| own.get()[1..].as_ptr() == text.as_ptr());
            if learned.is_none() {
                last.likeness = Likeness::default();
            }
            last.kind = kind;
            last.names
                .iter_mut()
                .zip([method, thread, turn, item])
                .for_each(|(own, new)| new.clone_into(own));
        }
        self.noticed(method, wired, params, bytes);
        Some(())
    }
}
