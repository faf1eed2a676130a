//! The targets that take plain bytes: a stream of frames, and a recording's file.

use super::{
    Check, invariants,
    monitor::Monitor,
    real_sessions::{SESSIONS, reduce},
};
use crate::{
    Body, Event, Frame, Header, Record, Recording, Side, corpus,
    recording::mask::Masker,
    wire::{Line, LineSplitter},
};

/// Any bytes on stdio, in any chunks. The first byte sets the chunks' size. A line that starts
/// with `>` is the client's, and a line `!` is a reconnect.
#[derive(Debug)]
pub struct Frames(Vec<u8>);

/// Any bytes in a recording's file.
#[derive(Debug)]
pub struct RecordingFile(Vec<u8>);

/// Makes an input the fuzzer's bytes themselves, so that real traffic can seed it.
#[macro_export]
#[doc(hidden)]
macro_rules! whole_input {
    ($($name:ident),*) => {$(
        impl<'a> arbitrary::Arbitrary<'a> for $name {
            fn arbitrary(input: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
                Ok(Self(input.bytes(input.len())?.to_vec()))
            }
        }
    )*};
}

whole_input!(Frames, RecordingFile);

impl Frames {
    /// The input that plays these records.
    fn seed(records: &[Record<'_>]) -> Vec<u8> {
        let line = |record: &Record<'_>| match (record.frame(), &record.body) {
            (Some((Side::Client, bytes)), _) => [b">", bytes, b"\n"].concat(),
            (Some((Side::Server, bytes)), _) => [bytes, b"\n"].concat(),
            (_, Body::Close) => b"!\n".to_vec(),
            _ => Vec::new(),
        };
        [200].into_iter().chain(records.iter().flat_map(line)).collect()
    }

    fn records(&self) -> Vec<Record<'static>> {
        let Some((size, stream)) = self.0.split_first() else { return Vec::new() };
        let mut splitter = LineSplitter::new(usize::MAX);
        let mut lines = Vec::new();
        let mut keep = |line: Line<'_>| match line {
            Line::Whole(bytes) => lines.push(bytes.to_vec()),
            Line::Oversized(_) => panic!("there is no limit"),
        };
        stream.chunks(usize::from(*size) + 1).for_each(|chunk| splitter.feed(chunk, &mut keep));
        splitter.finish(&mut keep);
        let plain = stream
            .split_inclusive(|byte| *byte == b'\n')
            .map(|line| line.strip_suffix(b"\n").unwrap_or(line));
        assert!(plain.eq(&lines), "WIRE-1: the chunks changed the lines");

        let mut conn = 1;
        let record = |line: Vec<u8>| {
            let body = match line.as_slice() {
                b"!" => {
                    conn += 1;
                    Body::Open { client: crate::recording::DEFAULT_CLIENT.into() }
                }
                [b'>', frame @ ..] => Body::frame(Side::Client, frame),
                _ => Body::frame(Side::Server, line),
            };
            Record { t: 0, proc: 1, conn, body }
        };
        lines.into_iter().map(record).collect()
    }
}

impl Check for Frames {
    const MAX_BYTES: usize = 16 << 10;

    fn seeds() -> Vec<Vec<u8>> {
        SESSIONS.iter().map(|session| Self::seed(&session.recording.records)).collect()
    }

    fn check(&self) {
        self.recording().iter().for_each(Self::recheck);
    }

    fn recording(&self) -> Option<Recording> {
        Some(Recording { header: Header::new("fuzz"), records: self.records() })
    }

    /// What is no frame changes no row, and a recording loses no byte.
    fn recheck(recording: &Recording) {
        let mut monitor = Monitor::new(&recording.header);
        let mut masker = Masker::default();
        for record in &recording.records {
            let events = monitor.apply(record);
            if record.frame().is_some_and(|(_, bytes)| Frame::parse(bytes).is_err()) {
                let only_reports = events.iter().all(|event| matches!(event, Event::Degraded(_)));
                assert!(only_reports, "UNK-4: {events:?}");
            }
            masker.mask(&mut record.clone());
        }
        monitor.finish();
        assert_round_trip(recording);
    }
}

impl Check for RecordingFile {
    const MAX_BYTES: usize = 8 << 10;

    fn seeds() -> Vec<Vec<u8>> {
        corpus::recordings().map(|(_, bytes)| bytes.to_vec()).collect()
    }

    /// What is read can be written and read again, and reduced.
    fn check(&self) {
        if let Ok((recording, _)) = Recording::parse(&self.0) {
            invariants::check(&reduce(&recording));
            assert_round_trip(&recording);
        }
    }
}

/// Panics unless a recording is the same after it is written and read.
pub fn assert_round_trip(recording: &Recording) {
    let read = Recording::parse(&recording.to_bytes());
    assert_eq!(read.as_ref().map(|(read, cut)| (read, *cut)), Ok((recording, None)));
}
