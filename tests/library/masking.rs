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

#[test]
fn settings_variables_and_addresses_lose_their_credentials_alone() {
    for frame in [
        r#"{"result":{"config":{"model":"m","mcp_servers":{"a":{"command":"npx","env":{"ANY":"SECRET"},"cwd":"/a"}}}}}"#,
        r#"{"result":{"layers":[{"config":{"model_providers":{"p":{"env_key":"P_KEY","http_headers":{"X":"SECRET"},"query_params":{"v":"SECRET"}}}}}]}}"#,
        r#"{"params":{"config":{"mcp_servers.a.env.ANY":"SECRET","mcp_servers.a.url":"https://u:SECRET@h/p?k=SECRET","model":"m"}}}"#,
        r#"{"params":{"config":{"mcp_servers.a":{"args":["-y","a","--token","SECRET","--api-key=SECRET","Authorization: SECRET"]}}}}"#,
        r#"{"params":{"config":{"shell_environment_policy.set":{"ANY":"SECRET"},"otel.exporter.otlp-http.headers.x":"SECRET"}}}"#,
        r#"{"params":{"value":"SECRET","keyPath":"model_providers.p.experimental_bearer_token"}}"#,
        r#"{"params":{"edits":[{"keyPath":"model","value":"m"},{"keyPath":"mcp_servers.\"a.b\".env","value":{"ANY":"SECRET"}}]}}"#,
        r#"{"params":{"keyPath":"mcp_servers.a.env.ANY","value":"SECRET""#,
        r#"{"method":"command/exec","params":{"command":["x","--password","SECRET"],"env":{"ANY":"SECRET","NONE":null}}}"#,
        r#"{"method":"command/exec","params":{"command":["sh","-c","cd a && A_TOKEN=SECRET make; x --password 'SECRET' -u sam:SECRET -v"]}}"#,
        r#"{"method":"process/spawn","params":{"command":["curl","-H","X-Api-Key: SECRET","-u","sam"]}}"#,
        r#"{"id":1,"method":"fs/writeFile","params":{"path":"/a/.codex/auth.json","dataBase64":"SECRET"}}"#,
        r#"{"params":{"error":"cannot reach (https://h/mcp?api_key=SECRET)"}}"#,
        "WARN cannot reach https://sam:SECRET@h/",
        r#"{"id":0,"method":"mcpServer/elicitation/request","params":{"mode":"url","url":"https://h/SECRET"}}"#,
        r#"{"id":0,"result":{"action":"accept","content":{"user":"sam","password":"SECRET"}}}"#,
        r#"{"result":{"thread":{"gitInfo":{"originUrl":"https://sam:SECRET@h/r.git"},"url":"https://h/?q=a&token=SECRET"}}}"#,
        r#"{"params":{"inputSchema":{"properties":{"env":{"type":"object"}}},"url":"ssh://git@h/r"}}"#,
    ] {
        assert_eq!(masked(&mut Masker::default(), frame), frame.replace("SECRET", "[masked]"));
    }
}

#[test]
fn only_the_answer_to_a_secret_question_is_masked() {
    let mut masker = Masker::default();
    let ask = |id, is_secret| {
        format!(
            r#"{{"id":{id},"params":{{"questions":[{{"id":"a","isSecret":{is_secret}}},{{"id":"b"}}]}}}}"#
        )
    };
    let answer = |id| {
        format!(
            r#"{{"id":{id},"result":{{"answers":{{"a":{{"answers":["1234"]}},"b":{{"answers":["Red"]}}}}}}}}"#
        )
    };
    masked(&mut masker, &ask(0, true));
    masked(&mut masker, &ask(1, false));
    assert_eq!(masked(&mut masker, &answer(1)), answer(1));
    assert_eq!(masked(&mut masker, &answer(0)), answer(0).replace("1234", "[masked]"));
}

#[test]
fn a_variable_is_sought_elsewhere_only_if_it_is_a_secret() {
    let mut masker = Masker::default();
    let env = r#"{"env":{"HOME":"/home/sam/work","MODE":"production","DB_PASSWORD":"say \"please\""},"headers":{"X":"Bearer a1b2c3d4e5f6g7h8"}}"#;
    masked(&mut masker, env);
    let later = r#"{"text":"production in /home/sam/work: say \"please\", a1b2c3d4e5f6g7h8"}"#;
    assert_eq!(
        masked(&mut masker, later),
        r#"{"text":"production in /home/sam/work: [masked], [masked]"}"#
    );
}

#[test]
fn a_secret_that_is_a_word_of_the_protocol_leaves_a_frame_its_meaning() {
    let mut masker = Masker::default();
    masked(&mut masker, r#"{"env":{"A_TOKEN":"completed"}}"#);
    let end = r#"{"method":"turn/completed","params":{"status":"completed","completedAt":1,"text":"completed"}}"#;
    assert_eq!(masked(&mut masker, end), end.replace(r#""completed"}"#, r#""[masked]"}"#));
}
