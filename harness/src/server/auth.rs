//! The token that codex's `--ws-auth` flags make it demand of a WebSocket.

use std::{ffi::OsString, path::Path};

use anyhow::{Context, Result, bail};
use hmac::{Hmac, KeyInit, Mac};
use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation, signature};
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use crate::codex::argv;
use crate::platform::files;

const DEFAULT_CLOCK_SKEW_SECONDS: u64 = 30;

pub enum Auth {
    Open,
    /// A token with this SHA-256, in hex.
    Token(String),
    /// A JWT that is signed with HS256.
    Signed {
        secret: String,
        validation: Box<Validation>,
    },
}

impl Auth {
    /// Files are found from `folder`.
    pub fn from_flags(arguments: &[OsString], folder: &Path) -> Result<Self> {
        let flags = Flags { arguments, folder };
        match flags.value("--ws-auth") {
            None => Ok(Self::Open),
            Some("capability-token") => match flags.value("--ws-token-sha256") {
                Some(hash) => Ok(Self::Token(hash.to_lowercase())),
                None => Ok(Self::Token(sha256(&flags.file("--ws-token-file")?))),
            },
            Some("signed-bearer-token") => Ok(Self::Signed {
                secret: flags.file("--ws-shared-secret-file")?,
                validation: Box::new(flags.validation()?),
            }),
            Some(mode) => bail!("invalid value '{mode}' for '--ws-auth <MODE>'"),
        }
    }

    /// Fails with codex's words, if this `Authorization` header will not do.
    pub fn check(&self, header: Option<&str>) -> Result<(), &'static str> {
        let is_valid = match (self, header.and_then(bearer_token)) {
            (Self::Open, _) => true,
            (_, None) => return Err("missing websocket bearer token"),
            (Self::Token(hash), Some(token)) => sha256(token) == *hash,
            (Self::Signed { secret, validation }, Some(token)) => {
                verify_jwt(token, secret, validation).is_ok()
            }
        };
        if is_valid { Ok(()) } else { Err("invalid websocket bearer token") }
    }
}

struct Flags<'a> {
    arguments: &'a [OsString],
    folder: &'a Path,
}

impl Flags<'_> {
    fn value(&self, name: &'static str) -> Option<&str> {
        argv::values(self.arguments, name).next_back().map(|(_, value)| value)
    }

    /// The text of the file that a flag names.
    fn file(&self, name: &'static str) -> Result<String> {
        let path = self.value(name).with_context(|| format!("this --ws-auth needs {name}"))?;
        Ok(files::read_text(&self.folder.join(path), 1 << 20)?.trim().to_owned())
    }

    fn validation(&self) -> Result<Validation> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.validate_nbf = true;
        let skew = match self.value("--ws-max-clock-skew-seconds") {
            Some(seconds) => seconds.parse()?,
            None => DEFAULT_CLOCK_SKEW_SECONDS,
        };
        // It is subtracted from the time, which has no sign.
        validation.leeway = skew.min(jsonwebtoken::get_current_timestamp());
        if let Some(issuer) = self.value("--ws-issuer") {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        if let Some(audience) = self.value("--ws-audience") {
            validation.set_audience(&[audience]);
            validation.required_spec_claims.insert("aud".into());
        } else {
            validation.validate_aud = false;
        }
        Ok(validation)
    }
}

fn bearer_token(header: &str) -> Option<&str> {
    let (scheme, token) = header.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim()) } else { None }
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn verify_jwt(token: &str, secret: &str, validation: &Validation) -> Result<()> {
    // It fails only if it has been done before.
    let _ = HS256_ONLY.install_default();
    let key = DecodingKey::from_secret(secret.as_bytes())?;
    jsonwebtoken::decode::<IgnoredAny>(token, &key, validation)?;
    Ok(())
}

/// The crate's own providers need a C compiler, or bring in RSA and three curves.
static HS256_ONLY: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: |_, key| {
        let mac = Hmac::new_from_slice(key.try_get_as_bytes()?);
        Ok(Box::new(Hs256(mac.map_err(|_| ErrorKind::InvalidKeyFormat)?)))
    },
    key_utils: KeyUtils::new_unimplemented(),
};

struct Hs256(Hmac<Sha256>);

impl signature::Verifier<Vec<u8>> for Hs256 {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), signature::Error> {
        let mac = self.0.clone().chain_update(message);
        mac.verify_slice(signature).map_err(|_| signature::Error::new())
    }
}

impl JwtVerifier for Hs256 {
    fn algorithm(&self) -> Algorithm {
        Algorithm::HS256
    }
}

#[test]
fn a_jwt_needs_the_right_signature_and_claims() {
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
    let arguments = ["--ws-issuer", "us", "--ws-audience", "codex"].map(OsString::from);
    let validation = Flags { arguments: &arguments, folder: Path::new("") }.validation().unwrap();
    let auth = Auth::Signed { secret: "secret".into(), validation: validation.into() };
    let is_taken = |claims: &str, secret: &str| {
        let message = format!("{}.{}", BASE64.encode(r#"{"alg":"HS256"}"#), BASE64.encode(claims));
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&message);
        let signature = BASE64.encode(mac.finalize().into_bytes());
        auth.check(Some(&format!("Bearer {message}.{signature}"))).is_ok()
    };
    let valid = r#"{"exp":9999999999,"iss":"us","aud":["other","codex"]}"#;
    assert!(is_taken(valid, "secret"));
    assert!(!is_taken(valid, "another secret"));
    for claims in [
        r#"{"exp":1,"iss":"us","aud":"codex"}"#,
        r#"{"iss":"us","aud":"codex"}"#,
        r#"{"exp":9999999999,"nbf":9999999998,"iss":"us","aud":"codex"}"#,
        r#"{"exp":9999999999,"aud":"codex"}"#,
        r#"{"exp":9999999999,"iss":"us"}"#,
        r#"{"exp":9999999999,"iss":"us","aud":"other"}"#,
    ] {
        assert!(!is_taken(claims, "secret"), "{claims}");
    }
}
