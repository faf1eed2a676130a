//! Whether the machine has time to spare.

use std::time::{Duration, Instant};

use sysinfo::MINIMUM_CPU_UPDATE_INTERVAL;

use super::os::CpuMeter;

/// In per cent, over all cores.
const BUSY: f32 = 85.0;

#[derive(Default)]
pub struct Load {
    meter: CpuMeter,
    measured_at: Option<Instant>,
}

impl Load {
    /// Whether it has been idle in part, since this was last measured. Before a `span` has passed, it says no.
    pub fn has_room(&mut self, span: Duration) -> bool {
        if self.measured_at.is_some_and(|at| at.elapsed() < span.max(MINIMUM_CPU_UPDATE_INTERVAL)) {
            return false;
        }
        self.measured_at = Some(Instant::now());
        self.meter.read() < BUSY
    }
}
