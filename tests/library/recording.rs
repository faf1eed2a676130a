use codex_projection::{
    Body, Header, Record, Recording, Side,
    recording::{CutLine, Decoder, MAX_LINE_BYTES, Problem},
};
use serde_json::json;

fn sample() -> Recording {
    let frames: [&[u8]; 8] = [
        br#"{"b": 1.50, "a":-2e+3,"c":"\u00e9"}"#,
        b" {\"crlf\":true}\r",
        b"{\"two\":\n\"lines\"}",
        b"null",
        b"",
        b"not json",
        b"\xff\x00",
        "\"é\"".as_bytes(),
    ];
    let others = [
        Body::Start,
        Body::Open { client: "editor".into() },
        Body::Gap { from: Side::Client, length: 99 },
        Body::Stderr(b"\x1b[31m\xff"[..].into()),
        Body::Mark(json!({ "expect": 1 })),
        Body::Unknown(r#"{"t":7,"proc":1,"conn":2,"event":"later"}"#.into()),
        Body::Eof,
        Body::Close,
        Body::Exit { code: None, signal: Some(9) },
    ];
    let bodies = others.into_iter().chain(frames.map(|bytes| Body::frame(Side::Server, bytes)));
    Recording {
        header: Header::new("test"),
        records: bodies.map(|body| Record { t: 7, proc: 1, conn: 2, body }).collect(),
    }
}

#[test]
fn every_record_survives_a_round_trip_and_every_line_is_json() {
    let bytes = sample().to_bytes();
    assert_eq!(Recording::parse(&bytes).unwrap(), (sample(), None));
    let text = String::from_utf8(bytes).unwrap();
    assert!(text.contains(r#""frame":{"b": 1.50, "a":-2e+3,"c":"\u00e9"}}"#));
    assert!(text.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
}

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    let text = String::from_utf8(sample().to_bytes()).unwrap();
    let saved = format!("\u{feff}\r\n{}", text.replace('\n', "\r\n \r\n"));
    assert_eq!(Recording::parse(saved.as_bytes()).unwrap(), (sample(), None));
}

#[test]
fn a_recording_that_is_cut_anywhere_keeps_its_whole_lines() {
    let bytes = sample().to_bytes();
    let header = bytes.iter().position(|byte| *byte == b'\n').unwrap();
    for cut in header..bytes.len() {
        let (recording, warning) =
            Recording::parse(&bytes[..cut]).unwrap_or_else(|error| panic!("{cut}: {error}"));
        let whole = bytes[..=cut].iter().filter(|byte| **byte == b'\n').count();
        assert_eq!(recording.records, sample().records[..whole - 1]);
        let at_line_end = bytes[cut] == b'\n' || bytes[cut - 1] == b'\n';
        assert_eq!(warning, (!at_line_end).then_some(CutLine(whole as u64 + 1)));
    }
}

#[test]
fn an_unreadable_recording_names_the_line_and_the_cause() {
    let header = r#"{"format":"codex-conform","version":1}"#;
    for (text, message) in [
        (String::new(), "line 1: the recording is empty"),
        ("\n{\"id\":1}".into(), "line 2: not a codex-conform recording"),
        (header.replace('1', "2"), "line 1: format version 2 is newer"),
        (format!("{header}\n{{\"t\":\n{{}}"), "line 2: the line is cut short"),
        (format!("{header}\n\n{{\"frame\":1}}"), "line 3: not a record: it has no `from`"),
        (format!("{header}\n{{\"from\":\"me\"}}"), "expected `client` or `server` at column"),
    ] {
        let error = Recording::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let (mut decoder, chunk) = (Decoder::new(), vec![b'x'; 1 << 20]);
    let error = (0..=MAX_LINE_BYTES >> 20).find_map(|_| decoder.feed(&chunk, |_| {}).err());
    assert_eq!(error.unwrap().problem, Problem::TooLong);
}

#[test]
fn a_frame_that_is_nearly_the_last_delta_is_read_as_it_would_be_alone() {
    let head = r#"{"method":"item/agentMessage/delta","params":{"threadId":"T","turnId":"u","itemId":"m","delta":"#;
    let ends = [
        r#""b\n"}}"#,
        r#""b"},"emittedAtMs":17}"#,
        r#""b","itemId":"n"}}"#,
        r#""b"},"id":1}"#,
        r#""b"}"#,
        r#""b\"}}"#,
        r#""b"},"emittedAtMs":017}"#,
        "\"b\t\"}}",
        r#""\ud800"}}"#,
        r#""b"}}}"#,
        r#"1}}"#,
        r#""b"},"x":{"a":1,"delta":"c"}}"#,
    ];
    let record =
        |frame: String| Record { t: 10, proc: 1, conn: 1, body: Body::frame(Side::Server, frame) };
    let reduced = |records: &[Record<'_>]| {
        let mut reducer = codex_projection::Reducer::new();
        // Frames of an unknown thread are held, and then read again in full.
        reducer
            .apply(&record(r#"{"method":"thread/started","params":{"thread":{"id":"T"}}}"#.into()));
        records.iter().for_each(|record| _ = reducer.apply(record));
        reducer.finish();
        reducer.projection()
    };
    // Here the text at the end is not the delta's.
    let decoy = r#"{"method":"item/agentMessage/delta","params":{"delta":"a","threadId":"T","turnId":"u","itemId":"m"},"x":{"y":1,"delta":"#;
    for (head, end) in ends.map(|end| (head, end)).into_iter().chain([(decoy, r#""c"}}"#)]) {
        let frames = [r#""a"}}"#, end, end].map(|end| format!("{head}{end}"));
        let recording =
            Recording { header: Header::new(""), records: frames.clone().map(record).into() };
        let mut alone = Vec::new();
        recording.header.encode(&mut alone);
        recording.records.iter().for_each(|record| record.encode(&mut alone));
        assert_eq!(recording.to_bytes(), alone, "{end}");
        assert_eq!(Recording::parse(&alone).unwrap().0, recording, "{end}");
        // A space in front takes a frame past every short cut.
        assert_eq!(
            reduced(&recording.records),
            reduced(&frames.map(|frame| record(format!(" {frame}")))),
            "{end}"
        );
    }
}
