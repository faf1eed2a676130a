//! The token that codex's `--ws-auth` flags make it demand of a WebSocket.

use std::{ffi::OsString, path::Path, time::SystemTime};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::codex::argv;
use crate::platform::files;

pub enum Auth {
    Nothing,
    /// A token with this SHA-256, in hex.
    Token(String),
    /// A JWT that is signed with HS256.
    Signed {
        secret: String,
        issuer: Option<String>,
        audience: Option<String>,
        skew: f64,
    },
}

impl Auth {
    /// Files are found from `folder`.
    pub fn of(arguments: &[OsString], folder: &Path) -> Result<Self> {
        let flag =
            |name| argv::values(arguments, name).next_back().map(|(_, value)| value.to_owned());
        let file = |name| {
            let path =
                folder.join(flag(name).with_context(|| format!("this --ws-auth needs {name}"))?);
            files::read_text(&path, 1 << 20).map(|text| text.trim().to_owned())
        };
        Ok(match (flag("--ws-auth").as_deref(), flag("--ws-token-sha256")) {
            (None, _) => Self::Nothing,
            (Some("capability-token"), Some(hash)) => Self::Token(hash.to_lowercase()),
            (Some("capability-token"), None) => {
                Self::Token(hex::encode(Sha256::digest(file("--ws-token-file")?)))
            }
            (Some("signed-bearer-token"), _) => Self::Signed {
                secret: file("--ws-shared-secret-file")?,
                issuer: flag("--ws-issuer"),
                audience: flag("--ws-audience"),
                skew: flag("--ws-max-clock-skew-seconds")
                    .map_or(Ok(30.0), |seconds| seconds.parse())?,
            },
            (Some(mode), _) => bail!("invalid value '{mode}' for '--ws-auth <MODE>'"),
        })
    }

    /// Why this `Authorization` header will not do.
    pub fn objection(&self, header: Option<&str>) -> Option<&'static str> {
        let bearer = header
            .and_then(|header| header.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let is_good = match (self, bearer.map(|(_, token)| token.trim())) {
            (Self::Nothing, _) => true,
            (_, None) => return Some("missing websocket bearer token"),
            (Self::Token(hash), Some(token)) => hex::encode(Sha256::digest(token)) == *hash,
            (Self::Signed { secret, issuer, audience, skew }, Some(token)) => claims(token, secret)
                .is_some_and(|claims| {
                    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
                    let names = |key: &str, wanted: &String| {
                        claims[key] == **wanted
                            || claims[key]
                                .as_array()
                                .is_some_and(|all| all.iter().any(|one| one == wanted))
                    };
                    claims["exp"].as_f64().is_some_and(|end| now <= end + skew)
                        && claims["nbf"].as_f64().is_none_or(|start| now >= start - skew)
                        && issuer.iter().all(|issuer| names("iss", issuer))
                        && audience.iter().all(|audience| names("aud", audience))
                }),
        };
        (!is_good).then_some("invalid websocket bearer token")
    }
}

/// None unless the signature is right.
fn claims(token: &str, secret: &str) -> Option<Value> {
    let (signed, signature) = token.rsplit_once('.')?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?.chain_update(signed);
    mac.verify_slice(&BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?).ok()
}
