//! A reducer, as the judge sees it: only through its public form.

use codex_projection::{Commands, Decision, Event, Header, Record, Reducer};
use serde_json::{Value, json};

/// A reducer under test.
pub trait TestedReducer {
    /// Takes the next record.
    fn apply(&mut self, record: &Record<'_>);

    /// Takes the news that the log has ended.
    fn finish(&mut self);

    /// The projection, as JSON.
    fn projection(&self) -> Value;

    /// The frames that it has asked to have sent, so far.
    fn sends(&self) -> Vec<Value>;

    /// The frames that it would send if told to accept every approval that it has shown.
    fn if_accepted(&self) -> Vec<Value>;

    /// Whether it is another program, which shows only a projection and is run anew for each.
    fn is_remote(&self) -> bool {
        false
    }

    /// Whether it is looked at after every record, and not only where a scenario has to.
    fn is_watched(&self) -> bool {
        !self.is_remote()
    }
}

/// The reference reducer.
pub struct Reference {
    reducer: Reducer,
    sends: Vec<Value>,
}

impl Reference {
    /// Follows `client` through the recording that `header` starts.
    pub fn new(header: &Header, client: &str) -> Self {
        Self { reducer: Reducer::for_recording(header).following(client), sends: Vec::new() }
    }
}

impl TestedReducer for Reference {
    fn apply(&mut self, record: &Record<'_>) {
        for event in self.reducer.apply(record) {
            if let Event::Send { frame, .. } = event {
                self.sends.push(parsed(frame));
            }
        }
    }

    fn finish(&mut self) {
        self.reducer.finish();
    }

    fn projection(&self) -> Value {
        json!(self.reducer.projection())
    }

    fn sends(&self) -> Vec<Value> {
        self.sends.clone()
    }

    fn if_accepted(&self) -> Vec<Value> {
        let approvals =
            self.reducer.projection().sessions.into_iter().flat_map(|session| session.approvals);
        let frames = approvals
            .filter_map(|row| Commands::answer(&self.reducer, &row, &Decision::Accept).ok());
        frames.map(|frame| parsed(&frame)).collect()
    }
}

fn parsed(frame: &str) -> Value {
    serde_json::from_str(frame).unwrap_or_else(|_| frame.into())
}
