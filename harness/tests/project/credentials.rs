//! Every place in a built-in schema that could hold a credential is either masked, or known to hold none.

use std::collections::BTreeSet;

use codex_projection::{Body, Record, Side, corpus, recording::mask::Masker};
use regex::Regex;
use serde_json::{Value, json};

/// Members, and a value of each with a credential in it.
const MASKED: [(&str, &str); 8] = [
    (
        "accessKeyId accessToken apiKey authBearerToken authUrl auth_url authorizationUrl client-private-key \
         manualPairingCode pairingCode sdp secretAccessKey sessionToken userCode effectiveValue",
        r#""SECRET""#,
    ),
    (
        "baseUrl chatgptBaseUrl endpoint execServerUrl httpUrl verificationUrl",
        r#""https://h/?any=SECRET""#,
    ),
    (
        "audioUrl audio_url composerIconUrl iconLargeUrl iconSmallUrl iconUrl iconUrlDark imageUrl image_url installUrl \
         logoUrl logoUrlDark mcpAppResourceUri originUrl previewUrl privacyPolicyUrl resourceUri screenshotUrls shareUrl \
         termsOfServiceUrl uri url viewedUrl websiteUrl",
        r#""https://sam:SECRET@h/?token=SECRET""#,
    ),
    ("env headers", r#"{"ANY":"SECRET"}"#),
    ("config modelProviders", r#"{"a.http_headers.X":"SECRET"}"#),
    (
        "_meta extensions metadata responsesapiClientMetadata responsesapiClientMetadataPatch span_attributes tags",
        r#"{"my_token":"SECRET"}"#,
    ),
    ("requestHeaders", r#"[{"name":"X","value":"SECRET"}]"#),
    ("proof", r#"{"signature":"SECRET"}"#),
];

/// Masked by what else is in their frame, as `tests/library/masking.rs` shows.
const IN_CONTEXT: &str = "answers content signature token value";

/// Members, and why they hold none.
const HARMLESS: [(&str, &str); 5] = [
    (
        "cancellationToken credentialFile credentialId envKey environment environmentId header headers_helper \
         idempotencyKey identityKey key keyPath keywords author uriTemplate",
        "a name, an id or a path",
    ),
    ("ca-certificate client-certificate challenge publicKey tracestate", "public"),
    (
        "arguments argv structuredContent item items event params result results payload data input tools logprobs \
         encrypted_content encrypted_function_args",
        "what the model, a tool or the user says, which is kept as prompts are, and is for `redact`",
    ),
    (
        "inputSchema outputSchema requestedSchema serverCapabilities toolListMeta annotations icons",
        "describes a tool",
    ),
    (
        "codexResponseHandoffChannelPrefixes desktop iconAssets iconDarkAssets imageMetadata labels rateLimitUpsell",
        "for display",
    ),
];

/// The members that take text and have a telling name, and those that take anything.
fn places(schema: &Value, root: &Value, found: &mut BTreeSet<String>) {
    static TELLING: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        let parts = "key|token|secret|passw|passph|credential|auth|bearer|cookie|header|env|signature|certificate|\
            challenge|proof|sdp|nonce|otp|encrypted|endpoint|proxy|url|uri|code$|argv|^value$|^answers$";
        Regex::new(&format!("(?i){parts}")).unwrap()
    });
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (is_text, is_open) = (takes(field, root, is_text, 0), takes(field, root, is_open, 0));
        if is_open || (is_text && TELLING.is_match(name)) {
            found.insert(name.clone());
        }
    }
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    members
        .chain(schema.as_array().into_iter().flatten())
        .for_each(|inner| places(inner, root, found));
}

fn is_text(schema: &Value) -> bool {
    schema["type"].to_string().contains("string") && schema.get("enum").is_none()
}

fn is_open(schema: &Value) -> bool {
    let is_any = |schema: &Value| {
        *schema == true
            || schema.as_object().is_some_and(|own| own.keys().all(|key| key == "default"))
    };
    let values = &schema["additionalProperties"];
    let is_map =
        schema.get("properties").is_none() && !values.is_null() && values.get("$ref").is_none();
    is_any(schema) || (is_map && (is_any(values) || values.to_string().contains("string")))
}

fn takes(schema: &Value, root: &Value, is_it: fn(&Value) -> bool, depth: u8) -> bool {
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(&to[1..]));
    let variants = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array());
    let mut inner = variants.flatten().chain(target).chain(schema.get("items"));
    is_it(schema) || (depth < 6 && inner.any(|inner| takes(inner, root, is_it, depth + 1)))
}

#[test]
fn each_place_in_each_schema_has_been_weighed() {
    let mut found = BTreeSet::new();
    for version in corpus::versions() {
        let schema: Value =
            serde_json::from_slice(corpus::file(version, "schema.json").unwrap()).unwrap();
        places(&schema, &schema, &mut found);
    }
    let lists = MASKED.iter().chain(&HARMLESS).map(|(names, _)| *names).chain([IN_CONTEXT]);
    let weighed: BTreeSet<_> = lists.flat_map(|names| names.split(' ')).collect();
    found.retain(|name| !weighed.contains(&**name));
    assert!(
        found.is_empty(),
        "mask these in src/recording/mask/, or say here why they are harmless: {found:?}"
    );
}

#[test]
fn each_place_that_can_hold_one_is_masked() {
    for (name, value) in
        MASKED.iter().flat_map(|(names, value)| names.split(' ').map(move |name| (name, value)))
    {
        let frame =
            json!({ "id": 1, "result": { name: value.parse::<Value>().unwrap() } }).to_string();
        let mut record =
            Record { t: 0, proc: 1, conn: 1, body: Body::frame(Side::Server, &*frame) };
        Masker::default().mask(&mut record);
        assert_eq!(record.json().unwrap().to_string(), frame.replace("SECRET", "[masked]"));
    }
}
