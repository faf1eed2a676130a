use codex_projection::{Body, Record, Side, recording::mask::Masker};

fn masked(masker: &mut Masker, frame: &str) -> String {
    let mut record = Record { t: 0, proc: 1, conn: 1, body: Body::frame(Side::Client, frame) };
    masker.mask(&mut record);
    String::from_utf8(record.frame().unwrap().1.to_vec()).unwrap()
}

#[test]
fn credentials_are_masked_and_every_other_byte_stays() {
    for frame in [
        r#"{"method": "account/login/start", "params": {"type":"apiKey", "apiKey" : "SECRET", "n":1.50}}"#,
        r#"{"params":{"accessKeyId":"SECRET","secretAccessKey":"SECRET","region":"eu"}}"#,
        r#"{"id":0,"result":{"accessToken":"SECRET","chatgptAccountId":"a"}}"#,
        r#"{"id":0,"result":{"token":"SECRET"}}"#,
        r#"{"id":0,"result":{"authUrl":"SECRET","userCode":"SECRET"}}"#,
        r#"{"params":{"api\u004bey":"SECRET"}}"#,
        r#"junk {"params":{"apiKey":"SECRET""#,
    ] {
        assert_eq!(masked(&mut Masker::default(), frame), frame.replace("SECRET", "[masked]"));
    }
    assert_eq!(masked(&mut Masker::default(), r#"{"apiKey":"cut sh"#), r#"{"apiKey":"[masked]""#);
}

#[test]
fn what_only_looks_like_a_credential_stays() {
    for frame in [
        r#"{"params":{"refreshToken":true,"tokenUsage":{"totalTokens":3}}}"#,
        r#"{"params":{"arguments":{"token":"a word"}}}"#,
        r#"{"params":{"delta":"the \"apiKey\": \"field\"","accessToken":null}}"#,
    ] {
        assert_eq!(masked(&mut Masker::default(), frame), frame);
    }
}

#[test]
fn a_credential_is_masked_where_it_is_repeated() {
    let mut masker = Masker::default();
    masked(&mut masker, r#"{"params":{"apiKey":"long-enough-to-seek"}}"#);
    let error = r#"{"error":{"message":"bad key long-enough-to-seek."}}"#;
    assert_eq!(masked(&mut masker, error), r#"{"error":{"message":"bad key [masked]."}}"#);
    assert_eq!(masked(&mut masker, "WARN key=long-enough-to-seek"), "WARN key=[masked]");
}
