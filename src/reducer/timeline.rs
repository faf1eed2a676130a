//! The order of one thread's rows, whatever the clock says (MSG-2).

use super::cursor::{Key, Row, Table};

/// A row that is shown by time.
pub(super) trait Timed: Row {
    fn set_occurred_at_ms(&mut self, ms: i64);
}

/// Rows in their true order. Their times are bent until sorting by time and creation order gives
/// that same order, so a reader needs nothing but the rows.
pub(super) struct Timeline<R>(Vec<Key<R>>);

impl<R> Default for Timeline<R> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<R: Timed> Timeline<R> {
    pub fn keys(&self) -> &[Key<R>] {
        &self.0
    }

    pub fn position(&self, table: &Table<R>, key: Key<R>) -> usize {
        self.0.partition_point(|other| table.place(*other) < table.place(key))
    }

    pub fn remove(&mut self, table: &Table<R>, key: Key<R>) {
        self.0.remove(self.position(table, key));
    }

    /// Puts a row at `position`, or at the end.
    pub fn insert(&mut self, table: &mut Table<R>, position: Option<usize>, key: Key<R>) {
        let position = position.unwrap_or(self.0.len());
        if let Some(next) = self.0.get(position) {
            let ms = table[key].occurred_at_ms().min(table[*next].occurred_at_ms() - 1);
            table.touch(key).set_occurred_at_ms(ms);
        }
        self.0.insert(position, key);

        for index in position.max(1)..self.0.len() {
            let (before, row) = (self.0[index - 1], self.0[index]);
            // Rows that have to move get a time each. A snapshot can put a row between any two of them,
            // and would else move them all again each time.
            let is_pushed = index > position + 1
                && table[before].occurred_at_ms() >= table[row].occurred_at_ms();
            if is_pushed || table.place(before) > table.place(row) {
                let ms = table[before].occurred_at_ms() + i64::from(is_pushed || before > row);
                table.touch(row).set_occurred_at_ms(ms);
            } else if index > position {
                break;
            }
        }
    }
}
