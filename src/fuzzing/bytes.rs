//! The targets that take plain bytes: a stream of frames, and a recording's file.

use arbitrary::{Arbitrary, Unstructured};

use super::{Check, invariants, sessions::reduce};
use crate::{
    Body, Event, Frame, Header, Record, Recording, Reducer, Side,
    recording::mask::Masker,
    wire::{Line, LineSplitter},
};

/// Any bytes on stdio, in any chunks. The first byte sets the chunks' size. A line that starts
/// with `>` is the client's, and a line `!` is a reconnect.
#[derive(Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Frames(Vec<u8>);

/// Any bytes in a recording's file.
#[derive(Debug)]
pub struct RecordingFile(Vec<u8>);

/// The input is the bytes themselves, so that real traffic can seed it.
macro_rules! whole_input {
    ($($name:ident),*) => {$(
        impl<'a> Arbitrary<'a> for $name {
            fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
                Ok(Self(input.bytes(input.len())?.to_vec()))
            }
        }
    )*};
}

whole_input!(Frames, RecordingFile);

impl Frames {
    /// The input that plays these records.
    pub fn seed(records: &[Record<'_>]) -> Vec<u8> {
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
        let (mut splitter, mut lines) = (LineSplitter::new(usize::MAX), Vec::new());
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
    /// Chunking changes no line, what is no frame changes no row, and a recording loses no byte.
    fn check(&self) {
        let recording = Recording { header: Header::new("fuzz"), records: self.records() };
        let (mut reducer, mut masker) = (Reducer::new(), Masker::default());
        for record in &recording.records {
            let events = reducer.apply(record);
            if record.frame().is_some_and(|(_, bytes)| Frame::parse(bytes).is_err()) {
                assert!(
                    events.iter().all(|event| matches!(event, Event::Degraded(_))),
                    "UNK-4: {events:?}"
                );
            }
            masker.mask(&mut record.clone());
        }
        reducer.finish();
        invariants::check(&reducer.projection());
        assert_eq!(Recording::parse(&recording.to_bytes()), Ok((recording, None)));
    }

    fn recording(&self) -> Option<Recording> {
        Some(Recording { header: Header::new("fuzz"), records: self.records() })
    }
}

impl Check for RecordingFile {
    /// What is read can be written and read again, and reduced.
    fn check(&self) {
        let Some(recording) = self.recording() else { return };
        invariants::check(&reduce(&recording));
        assert_eq!(Recording::parse(&recording.to_bytes()), Ok((recording, None)));
    }

    fn recording(&self) -> Option<Recording> {
        Recording::parse(&self.0).ok().map(|(recording, _)| recording)
    }
}
