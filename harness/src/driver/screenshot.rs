//! A picture of an app's screen, for a report.

use base64::prelude::{BASE64_STANDARD, Engine};

const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Debug)]
pub struct Screenshot {
    /// A `data:` URL.
    pub url: String,
    /// What the screen says. A picture cannot be masked, so one whose text has a secret is left out.
    pub text: String,
}

impl Screenshot {
    pub fn new(base64: &str, text: &str) -> Result<Self, String> {
        let bytes =
            BASE64_STANDARD.decode(base64).map_err(|error| format!("is not base64: {error}"))?;
        let kind = match bytes.as_slice() {
            _ if bytes.len() > MAX_BYTES => return Err(format!("is over {} MiB", MAX_BYTES >> 20)),
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xff, 0xd8, 0xff, ..] => "jpeg",
            _ => return Err("is neither a PNG nor a JPEG".into()),
        };
        Ok(Self { url: format!("data:image/{kind};base64,{base64}"), text: text.into() })
    }
}
