//! Thread identity: roots, children, and threads that are neither yet (KID-1, KID-4).

use std::collections::HashSet;

use super::{Reducer, cursor::Key, held::HeldFrame, session::Tree, signal::Signal};
use crate::{Reason, ThreadId, ThreadRow, wire::view};

/// Where a known thread's rows are.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub tree: usize,
    pub thread: Key<ThreadRow>,
}

impl Reducer {
    pub(super) fn home(&self, thread: &str) -> Option<Home> {
        self.homes.get(thread).copied()
    }

    /// Runs `change` on a thread's session, then follows up on what it came across.
    pub(super) fn change<T>(
        &mut self,
        home: Home,
        method: Option<&str>,
        change: impl FnOnce(&mut Tree, Key<ThreadRow>) -> T,
    ) -> T {
        let result = self.change_alone(home, method, self.now_ms, change);
        // A loop and not recursion, since held frames can declare children to any depth.
        while !self.trees[home.tree].declared.is_empty() {
            for (parent, child) in std::mem::take(&mut self.trees[home.tree].declared) {
                // A thread that has a home keeps it: one parent, and so no cycle.
                if self.home(&child).is_none() {
                    self.settle_in(home.tree, child, Some(parent));
                }
            }
        }
        result
    }

    /// Applies a signal to its thread, or holds its frame until that thread is declared.
    pub(super) fn deliver(
        &mut self,
        thread: &str,
        method: Option<&str>,
        signal: Signal<'_>,
        bytes: &[u8],
    ) {
        if let Some(home) = self.home(thread) {
            return self.change(home, method, |tree, thread| signal.apply(tree, thread));
        }
        self.held.push(HeldFrame {
            thread: thread.into(),
            method: method.map(str::to_owned),
            bytes: bytes.to_vec(),
            now_ms: self.now_ms,
            then: None,
        });
        while self.held.is_over_bound() {
            if !self.heard_client {
                self.promote_held();
            } else if let Some(oldest) = self.held.pop_oldest() {
                self.degrade(Reason::ForeignThread, oldest.method.as_deref(), None);
            }
        }
    }

    /// The home of a thread that the client treats as its own. A new one is a root.
    pub(super) fn claim(&mut self, thread: &str) -> Home {
        self.home(thread).unwrap_or_else(|| {
            self.trees.push(Tree::new(thread.into()));
            let home = self.settle_in(self.trees.len() - 1, thread.into(), None);
            self.change(home, None, |_, _| home)
        })
    }

    /// The home of a thread that a snapshot describes, if it has one or its parent does. It takes that description.
    pub(super) fn recognise(&mut self, thread: &view::Thread<'_>) -> Option<Home> {
        let id = thread.id.as_deref()?;
        if let Some(parent) = thread.parent.as_deref().and_then(|parent| self.home(parent)) {
            self.change(parent, None, |tree, parent| tree.declared.push((parent, id.into())));
        }
        let home = self.home(id)?;
        self.change(home, None, |tree, key| tree.describe_thread(key, thread));
        Some(home)
    }

    /// In a log with no start, gives a home to a thread that held frames have named. What is said of
    /// it next would otherwise be lost, or come before them.
    pub(super) fn release_held(&mut self, thread: &str) {
        let finder = memchr::memmem::Finder::new(thread);
        while !self.heard_client
            && self.home(thread).is_none()
            && self.held.iter().any(|frame| finder.find(&frame.bytes).is_some())
        {
            self.promote_held();
        }
    }

    /// With no client side there is nobody to say which threads are roots. Makes a root of the
    /// oldest held thread that no held frame declares, and says if there was one to take.
    pub(super) fn promote_held(&mut self) -> bool {
        let signals = self.held.iter().filter_map(|frame| Signal::reread(&frame.bytes));
        let declared: HashSet<_> = signals.flat_map(Signal::into_children).collect();
        let undeclared = self.held.iter().find(|frame| !declared.contains(&frame.thread));
        let thread = undeclared.or(self.held.iter().next()).map(|frame| frame.thread.clone());
        thread.map(|thread| self.claim(&thread)).is_some()
    }

    fn settle_in(&mut self, tree: usize, id: ThreadId, parent: Option<Key<ThreadRow>>) -> Home {
        let home = Home { tree, thread: self.trees[tree].add_thread(id.clone(), parent) };
        for frame in self.held.take(&id) {
            self.change_alone(home, frame.method.as_deref(), frame.now_ms, |tree, thread| {
                if let Some(signal) = Signal::reread(&frame.bytes) {
                    signal.apply(tree, thread);
                }
                if let Some(loss) = frame.then {
                    tree.lose(thread, loss);
                }
            });
        }
        self.homes.insert(id, home);
        home
    }

    fn change_alone<T>(
        &mut self,
        home: Home,
        method: Option<&str>,
        now_ms: Option<i64>,
        change: impl FnOnce(&mut Tree, Key<ThreadRow>) -> T,
    ) -> T {
        let tree = &mut self.trees[home.tree];
        tree.now_ms = now_ms;
        let result = change(tree, home.thread);
        for value in std::mem::take(&mut tree.unknown) {
            self.degrade(Reason::UnknownValue, method, Some(&value));
        }
        if self.touched.last() != Some(&home.tree) {
            self.touched.push(home.tree);
        }
        result
    }
}
