//! Makes one recording of the files that `shim --record` leaves, one for each process.

use codex_projection::{Body, Record, Recording};

/// The records of all in the order of their times, with processes and connections numbered on.
pub(super) fn join(mut parts: Vec<Recording>) -> Option<Recording> {
    parts.sort_by_key(|part| part.header.started_at_ms);
    let mut parts = parts.into_iter();
    let mut whole = parts.next()?;
    for mut part in parts {
        let most =
            |number: fn(&Record<'_>) -> u32| whole.records.iter().map(number).max().unwrap_or(0);
        let procs = most(|record| record.proc);
        let conns = most(|record| record.conn);
        let end = whole.records.last().map_or(0, |record| record.t);
        let later_ms = part
            .header
            .started_at_ms
            .zip(whole.header.started_at_ms)
            .map(|(own, first)| own.abs_diff(first));
        let start = later_ms.map_or(end, |ms| ms.saturating_mul(1000));
        // A proxy that is killed cannot record the end of its server.
        let has_exited =
            |record: &Record<'_>| record.proc == procs && matches!(record.body, Body::Exit { .. });
        if !whole.records.iter().any(has_exited) {
            let t = whole
                .records
                .iter()
                .rfind(|record| record.proc == procs)
                .map_or(end, |record| record.t);
            whole.records.push(Record {
                t,
                proc: procs,
                conn: 0,
                body: Body::Exit { code: None, signal: None },
            });
        }
        for record in &mut part.records {
            record.t = record.t.saturating_add(start);
            record.proc += if record.proc > 0 { procs } else { 0 };
            record.conn += if record.conn > 0 { conns } else { 0 };
        }
        whole.header.codex = whole.header.codex.or(part.header.codex);
        whole.records.append(&mut part.records);
        whole.records.sort_by_key(|record| record.t);
    }
    Some(whole)
}
