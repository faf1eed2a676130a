//! The names under which the protocol and codex's settings keep credentials.
//! `harness/tests/project/credentials.rs` holds them against each schema.

use std::sync::LazyLock;

use regex::Regex;

/// Members that hold one wherever they occur: in login, token refresh, pairing, calls and settings.
pub(super) const CREDENTIALS: &[&str] = &[
    "apiKey",
    "accessToken",
    "refreshToken",
    "idToken",
    "authToken",
    "authBearerToken",
    "accessKeyId",
    "secretAccessKey",
    "sessionToken",
    "authUrl",
    "authorizationUrl",
    "userCode",
    "pairingCode",
    "manualPairingCode",
    "sdp",
    "api_key",
    "access_token",
    "refresh_token",
    "id_token",
    "auth_url",
    "bearer_token",
    "experimental_bearer_token",
    "client-private-key",
    "OPENAI_API_KEY",
    "Authorization",
    "authorization",
];

/// Maps in which any value can be one, whatever its name.
pub(super) const MAPS: &[&str] = &["env", "headers", "http_headers", "query_params"];

/// Members that hold codex's settings, whose keys can be dotted paths.
pub(super) const SETTINGS: &[&str] = &["config", "modelProviders", "effectiveValue"];

/// Members with keys of anybody's choice. There, a name says whether its value is one.
pub(super) const OPEN: &[&str] = &[
    "_meta",
    "extensions",
    "metadata",
    "responsesapiClientMetadata",
    "responsesapiClientMetadataPatch",
    "span_attributes",
    "tags",
];

/// Lists of a program's arguments.
pub(super) const ARGUMENTS: &[&str] = &["args", "command", "notify"];

/// The addresses of services, in which any part of the query can be one.
pub(super) const SERVICES: &[&str] =
    &["baseUrl", "chatgptBaseUrl", "endpoint", "execServerUrl", "httpUrl", "verificationUrl"];

/// Whether a member is an address, or can quote the one that failed.
pub(super) fn is_address(key: &str) -> bool {
    ["url", "Url", "Urls", "UrlDark", "uri", "Uri"].iter().any(|end| key.ends_with(end))
        || ["endpoint", "source", "registry", "error", "message"].contains(&key)
}

/// Whether a setting, a variable, a flag or a parameter of this name is for a secret.
pub fn is_secret(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let ends = "passw(?:or)?d|passphrase|passcode|secret|token|credentials?|cookie|authorization|signature";
        let keys = "(?:api|access|secret|private|subscription|license|master)[_-]?key";
        let words = "(?:^|[_-])(?:pass|auth|pat|sig|pin|dsn|t?otp|cvv)|_pwd|(?:mfa|2fa|verification|auth|security)_?code";
        Regex::new(&format!("(?:(?i-u:{ends}|{keys}|{words})|_KEY)$"))
            .expect("the pattern is valid")
    });
    SECRET.is_match(name)
}

/// Whether a file is for credentials: codex's own, or one of variables.
pub(super) fn is_private_file(path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    ["auth.json", ".credentials.json", "config.toml", ".env"].contains(&name)
        || name.starts_with(".env.")
}
