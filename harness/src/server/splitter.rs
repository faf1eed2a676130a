//! Writes lines in the pieces that a scenario asks for.

use std::io;
use std::time::Duration;

use super::Writer;
use crate::protocol::Delivery;

/// Long enough for a client to read one piece of a frame before the next is there.
const BETWEEN_PIECES: Duration = Duration::from_millis(3);

pub(super) struct Splitter {
    delivery: Option<Delivery>,
    random: fastrand::Rng,
}

impl Splitter {
    pub fn new(delivery: Option<Delivery>) -> Self {
        let seed = if let Some(Delivery::Chunks(seed)) = delivery { seed } else { 0 };
        Self { delivery, random: fastrand::Rng::with_seed(seed) }
    }

    pub async fn write(&mut self, mut bytes: &[u8], output: &dyn Writer) -> io::Result<()> {
        loop {
            let (piece, rest) = bytes.split_at(self.next_length(bytes));
            output.write(piece).await?;
            if rest.is_empty() {
                return Ok(());
            }
            tokio::time::sleep(BETWEEN_PIECES).await;
            bytes = rest;
        }
    }

    fn next_length(&mut self, bytes: &[u8]) -> usize {
        match self.delivery {
            // It ends with the first byte of a character of several.
            Some(Delivery::SplitCharacters) => {
                bytes.iter().position(|byte| *byte >= 0xC0).map_or(bytes.len(), |at| at + 1)
            }
            Some(Delivery::Chunks(_)) => {
                self.random.usize(1..=bytes.len().max(100) * 3 / 2).min(bytes.len())
            }
            _ => bytes.len(),
        }
    }
}
