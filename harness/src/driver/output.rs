//! Keeps the end of what a program prints, however much that is.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinSet;

/// How much is kept for a report. It shows less, so that a secret is masked before it can be cut.
pub(super) const KEPT_BYTES: usize = 16 << 10;

/// How long a stream may stay open once its program has been ended. A process that could not be
/// found may still hold it.
const CLOSING_TIME: Duration = Duration::from_secs(1);

/// The end of what a program printed.
#[derive(Default)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
    /// The last lines between an agent and its editor.
    pub exchange: Vec<String>,
}

/// The last bytes of a stream.
#[derive(Clone)]
pub struct Tail {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    limit: usize,
}

/// A stream that is being read into a [`Tail`].
pub struct Output {
    tail: Tail,
    reader: JoinSet<()>,
}

impl Tail {
    pub fn new(limit: usize) -> Self {
        Self { bytes: Arc::default(), limit }
    }

    pub fn push(&self, new: &[u8]) {
        let new = &new[new.len().saturating_sub(self.limit)..];
        let mut bytes = self.lock();
        let excess = (bytes.len() + new.len()).saturating_sub(self.limit);
        bytes.drain(..excess);
        bytes.extend(new);
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.lock().make_contiguous().to_vec()
    }

    /// The part that a report keeps.
    pub fn text(&self) -> String {
        let mut bytes = self.lock();
        let start = bytes.len().saturating_sub(KEPT_BYTES);
        String::from_utf8_lossy(&bytes.make_contiguous()[start..]).trim_end().into()
    }

    /// The same, and it is then empty.
    pub fn take_text(&self) -> String {
        let text = self.text();
        self.lock().clear();
        text
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<u8>> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Output {
    pub fn read(mut stream: impl AsyncRead + Send + Unpin + 'static, limit: usize) -> Self {
        let tail = Tail::new(limit);
        let kept = tail.clone();
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = stream.read(&mut buffer).await {
                kept.push(&buffer[..length]);
            }
        });
        Self { tail, reader }
    }

    pub fn take_text(&self) -> String {
        self.tail.take_text()
    }

    /// Reads what is left. Call it once the program has been ended.
    pub async fn finish(mut self) -> Tail {
        let _ = tokio::time::timeout(CLOSING_TIME, self.reader.join_next()).await;
        self.tail
    }
}

#[test]
fn a_tail_keeps_only_the_last_bytes() {
    let tail = Tail::new(4);
    for (new, kept) in [("ab", "ab"), ("cde", "bcde"), ("fghijk", "hijk")] {
        tail.push(new.as_bytes());
        assert_eq!(tail.text(), kept);
    }
}
