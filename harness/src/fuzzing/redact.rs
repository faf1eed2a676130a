//! A secret among any text, cut into deltas at any places.

use arbitrary::Arbitrary;
use codex_projection::{Body, Header, Record, Recording, Side, fuzzing::Check};
use serde_json::json;

use crate::recording::redact::redact;

/// What comes before and after the part that must not survive.
const SHAPES: [(&str, &str); 8] = [
    ("sk-proj-", ""),
    ("ghp_", ""),
    ("AKIA", ""),
    ("eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.", ""),
    ("Authorization: Bearer ", ""),
    ("-----BEGIN PRIVATE KEY-----\n", "\n-----END PRIVATE KEY-----"),
    ("", "@mail.example.org"),
    ("/home/", "/project"),
];

const SECRET_PART: &str = "Q7ZX4WV9KJ2HY6TB";

/// A message that holds a secret.
#[derive(Arbitrary, Debug)]
pub struct SecretInDeltas {
    shape: u8,
    cuts: [u8; 4],
    before: String,
    after: String,
}

impl Check for SecretInDeltas {
    const MAX_BYTES: usize = 256;

    fn seeds() -> Vec<Vec<u8>> {
        let seed = |(shape, (start, end))| {
            [&[shape, 3, 9, 14, 30], format!("token={start}a1b2c3d4e5f6{end} x").as_bytes(), &[7]]
                .concat()
        };
        (0..).zip(SHAPES).map(seed).collect()
    }

    /// The secret is gone, ids stay, the deltas still add up, and `--check` passes on the result.
    fn check(&self) {
        let (start, end) = SHAPES[usize::from(self.shape) % SHAPES.len()];
        let padding = if start == "ghp_" { "0000" } else { "" };
        let text = format!("{} {start}{SECRET_PART}{padding}{end} {}", self.before, self.after);
        let mut cuts = self
            .cuts
            .map(|cut| text.char_indices().nth(cut.into()).map_or(text.len(), |(at, _)| at))
            .to_vec();
        cuts.extend([0, text.len()]);
        cuts.sort_unstable();

        let deltas = cuts.windows(2).map(|cut| {
            let params = json!({ "threadId": "T", "itemId": "m", "delta": text[cut[0]..cut[1]] });
            json!({ "method": "item/agentMessage/delta", "params": params })
        });
        let item = json!({ "type": "agentMessage", "id": "m", "text": text });
        let whole =
            json!({ "method": "item/completed", "params": { "threadId": "T", "item": item } });
        let bodies =
            deltas.chain([whole]).map(|frame| Body::frame(Side::Server, frame.to_string()));
        let records = bodies.map(|body| Record { t: 0, proc: 1, conn: 1, body }).collect();
        let mut recording = Recording { header: Header::new("fuzz"), records };

        redact(&mut recording, &[]).expect("the patterns are valid");
        let frames =
            recording.records.iter().map(|record| record.json().expect("it is still JSON"));
        let mut params: Vec<_> = frames.map(|mut frame| frame["params"].take()).collect();
        assert!(params.iter().all(|params| params["threadId"] == "T"));
        let whole = params.pop().expect("there are frames")["item"]["text"].take();
        let sum: String = params.iter().filter_map(|params| params["delta"].as_str()).collect();
        assert_eq!(whole, sum);
        // The fuzzer can copy the secret to where nothing tells it for one.
        let copied = self.before.contains(SECRET_PART) || self.after.contains(SECRET_PART);
        assert!(copied || !sum.contains(SECRET_PART), "{sum:?}");
        assert_eq!(redact(&mut recording, &[]).expect("as before"), [].into(), "{sum:?}");
    }
}
