use predicates::{prelude::*, str::contains};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::{Peer, TestFolder, project_file, recorded};

/// Made up, and put together here so that no scanner takes this file for a leak.
fn secrets() -> Vec<String> {
    let tail = "Zq8xWv3Ty6Ur1Ie4Op7As0Df2Gh5Jk9Lm3Nb";
    vec![
        format!("sk-proj-{tail}"),
        format!("ghp_{tail}"),
        format!("github_pat_{tail}_{tail}"),
        format!("AKIA{}", &tail.to_uppercase()[..16]),
        format!("eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.{tail}"),
        format!("-----BEGIN {0}-----\n{tail}\n{tail}\n-----END {0}-----", "RSA PRIVATE KEY"),
        "quill.fenwick@mail.example.org".into(),
    ]
}

fn redacted(dir: &TestFolder, recording: &str, flags: &[&str]) -> String {
    let args = [&["redact", "-", "-o", "out.jsonl", "--force"], flags].concat();
    dir.run_with(&args, recording).success().stdout(contains("Not promised"));
    dir.run(&[&["redact", "--check", "out.jsonl"], flags].concat()).success();
    dir.read("out.jsonl")
}

fn in_json(text: &str) -> String {
    json!(text).to_string().trim_matches('"').into()
}

/// `plain-turn`, with a reply of these four deltas.
fn replying(pieces: [&str; 4]) -> String {
    let whole = recorded("plain-turn").replace("Hello from the model.", &in_json(&pieces.concat()));
    ["Hello ", "from ", "the ", "model."].iter().zip(pieces).fold(whole, |text, (old, new)| {
        text.replace(&format!(r#""delta":"{old}""#), &format!(r#""delta":{}"#, json!(new)))
    })
}

#[test]
fn a_secret_is_found_however_deltas_split_it_and_they_still_add_up() {
    let dir = TestFolder::new();
    for secret in secrets() {
        let pieces = [&format!("Use {}", &secret[..2]), &secret[2..9], &secret[9..], " now."];
        let out = redacted(&dir, &replying(pieces), &[]);
        assert!(!out.contains(&in_json(&secret[9..])), "{secret}");

        let reply = dir.reduce("out.jsonl")["sessions"][0]["messages"][1]["text"].take();
        let records = dir.recording("out.jsonl").records;
        let frames = records.iter().filter_map(|record| record.json());
        let deltas: String = frames
            .filter_map(|frame| frame["params"]["delta"].as_str().map(String::from))
            .collect();
        assert_eq!(reply, deltas);
        assert!(["Use [secret-1] now.", "Use person1@example.invalid now."].contains(&&*deltas));
    }
}

#[test]
fn stderr_and_what_is_not_json_are_redacted_too() {
    let dir = TestFolder::new();
    for secret in secrets().into_iter().chain(["Authorization: Bearer Zq8xWv3Ty6Ur1Ie4".into()]) {
        let stderr =
            secret.lines().map(|line| format!("{}\n", json!({ "event": "stderr", "text": line })));
        let broken = format!("{{\"cut\":\"a\\n{}", in_json(&secret));
        for line in [stderr.collect(), json!({ "from": "server", "text": broken }).to_string()] {
            let out = redacted(&dir, &(recorded("plain-turn") + &line), &[]).to_lowercase();
            assert!(!out.contains("zq8x") && !out.contains("fenwick"), "{line}");
        }
    }
}

#[test]
fn the_machine_and_the_account_get_stable_pseudonyms_and_the_session_is_the_same() {
    let dir = TestFolder::new();
    let account = json!({ "from": "server", "conn": 1, "frame": { "id": 90, "result": { "account":
        { "type": "chatgpt", "email": "qf@mail.example.org", "planType": "enterprise" } } } });
    let prompt =
        r"See /Users/qfenwick/a, C:\\Users\\bmarlow\\b and ACME-42 on tern-laptop, as qfenwick.";
    let private = recorded("command-accepted")
        .replace("/scratch", "/home/qfenwick")
        .replace(r#""serverName":"host""#, r#""serverName":"tern-laptop.local""#)
        .replace("00000000-0000-4000-8000-000000000000", "5b1f0c1e-7a57-4c0d-9e11-3c9d2f6a8b44")
        .replace("Make the file.", prompt)
        + &format!("{account}\n");
    dir.write("private.jsonl", &private);
    dir.run(&["redact", "--check", "."])
        .code(1)
        .stdout(contains("private.jsonl: host name").and(contains("tern").not()));

    let out = redacted(&dir, &private, &["--pattern", r"ACME-(\d+)"]);
    for detail in ["qfenwick", "bmarlow", "tern-", "5b1f0c1e", "qf@", "enterprise", "ACME-42"] {
        assert!(!out.contains(detail), "{detail}");
    }
    assert!(out.contains("/home/user1/") && out.contains("/Users/user1/a"));
    let usage =
        |text: &str| text.lines().find(|line| line.contains("tokenUsage")).map(String::from);
    assert_eq!(usage(&out), usage(&private));
    assert_eq!(structure(dir.reduce("out.jsonl")), structure(dir.reduce("private.jsonl")));

    let mut client = Peer::spawn(dir.command(&["replay", "out.jsonl"])).greet();
    let thread = client.start_thread();
    client.say(&thread, "Go.");
    client.decide("accept");
    assert_eq!(client.reply(), "It is made.");
}

fn structure(mut projection: Value) -> Value {
    for table in ["messages", "approvals"] {
        for row in projection["sessions"][0][table].as_array_mut().unwrap() {
            (row["text"], row["detail"]) = (Value::Null, Value::Null);
        }
    }
    projection
}

#[test]
fn what_a_name_or_a_place_gives_away_goes_and_ordinary_text_stays() {
    let lines = [
        "\x1b[31mAKIAHIDE0000HIDE0000 \x1b[01;34m/home/hide1/x",
        "\x1b[3mapi_key\x1b[0m\x1b[2m=\x1b[0mhide9f8e7d",
        "DB_PASSWORD=hideandseek DB_PASS=Hide29 PASSWORD=\"my hide out\"",
        "ROOT_PASSWORD: S3cr$hide password=Winter2024$hide",
        "password=hide22, then log in with hide22",
        "https://hide9f8e7d6c5b4a39281706@10.1.2.3/x.git",
        "/c/Users/hide2 file:///c%3A/Users/hide3 /usr/home/hide4 \\\\wsl$\\Ubuntu\\home\\hide5",
        "ssh hidebox.internal",
        concat!("1: -----BEGIN ", "PRIVATE KEY-----\n2: MIIEhideMIIE\n3: MIIEhide"),
    ];
    let members = json!({ "env": { "TOKEN": "hide-a" }, "pluginId": "/home/hide6/p",
        "edits": [{ "value": "hide-b", "keyPath": "mcp_servers.x.env.API_KEY" }] });
    let ordinary = "MAX_TOKENS=4096 TOKEN=$OTHER f(password=password) postgresql.conf /home/user1";
    let text = [ordinary, "postgres://postgres:postgres@localhost /home/vscode/p"];
    let frame = json!({ "method": "x", "params": [members, lines, text] });
    let session = recorded("user-input-answered")
        .replace(r#""isSecret":false"#, r#""isSecret":true"#)
        .replace(r#"["Red"]"#, r#"["hide-c"]"#)
        + &json!({ "from": "server", "conn": 1, "frame": frame }).to_string();

    let out = redacted(&TestFolder::new(), &session, &[]);
    assert!(!out.to_lowercase().contains("hide"), "{out}");
    assert!(out.contains(ordinary) && out.contains(r#""source":"vscode""#), "{out}");
    assert_eq!(out.matches("/user1").count(), 1);
}

#[test]
fn an_audit_sees_what_a_reader_passes_over() {
    let (dir, key) = (TestFolder::new(), &secrets()[0]);
    for line in [format!(r#"{{"event":"eof","note":"{key}"}}"#), format!(r#"{{"text":"{key}"#)] {
        dir.write("in.jsonl", recorded("plain-turn") + &line);
        dir.run(&["redact", "--check", "in.jsonl"]).code(1).stdout(contains("key or token: 1"));
    }
}

/// The lines of a file in `texts/`, filled in.
fn samples(name: &str) -> Vec<String> {
    let (mut random, hole) = (fastrand::Rng::with_seed(1), Regex::new(r"<([xUw]?)(\d+)>").unwrap());
    let mut fill = |found: &Captures<'_>| -> String {
        let draw = |_| match &found[1] {
            "x" => random.digit(16),
            "U" => random.alphanumeric().to_ascii_uppercase(),
            "w" => random.choice(*b"abcfhijkmopu").unwrap().into(),
            _ => random.alphanumeric(),
        };
        (0..found[2].parse().unwrap()).map(draw).collect()
    };
    let file = project_file(&format!("harness/tests/cli/texts/{name}"));
    let lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    lines.map(|line| hole.replace_all(line, &mut fill).replace('⏎', "\n")).collect()
}

/// What becomes of each text in one recording, with `«»` for a pseudonym.
fn after_redaction(texts: &[String]) -> Vec<String> {
    let (dir, texts) = (TestFolder::new(), texts.iter().map(|text| text.replace(['«', '»'], "")));
    let frame = json!({ "method": "x", "params": { "texts": texts.collect::<Vec<_>>() } });
    let record = json!({ "from": "server", "frame": frame });
    redacted(&dir, &format!("{}{record}", recorded("plain-turn")), &[]);
    let frame = dir.recording("out.jsonl").records.pop().unwrap().json().unwrap();
    let pseudonym = Regex::new(r"\[secret-\d+\]").unwrap();
    let texts = frame["params"]["texts"].as_array().unwrap().iter();
    texts.map(|text| pseudonym.replace_all(text.as_str().unwrap(), "«»").into()).collect()
}

#[test]
fn each_kind_of_secret_goes_whole_and_ordinary_texts_stay() {
    let secret = Regex::new("«[^»]*»").unwrap();
    let mut wrong = Vec::new();
    for texts in ["secrets.txt", "ordinary.txt"].map(samples) {
        let pairs = texts.iter().zip(after_redaction(&texts));
        let differ = pairs.filter(|(text, out)| secret.replace_all(text, "«»") != *out);
        wrong.extend(differ.map(|(text, out)| format!("{text:?}\n    {out:?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_header_is_redacted_too() {
    let session = recorded("plain-turn").replacen("scenario", &format!("by {}", secrets()[0]), 1);
    assert!(redacted(&TestFolder::new(), &session, &[]).contains(r#""origin":"by [secret-1]""#));
}

#[test]
fn bytes_that_cannot_be_read_are_removed_and_fail_an_audit() {
    // In base64, `aHVzaP8` starts with `hush`, and goes on with a byte that is not UTF-8.
    let output = json!({ "method": "x", "params": { "deltaBase64": "aHVzaP8=" } });
    for record in [
        json!({ "conn": 1, "from": "client", "base64": "aHVzaP8=" }),
        json!({ "conn": 1, "from": "server", "text": "hush\0\u{1}" }),
        json!({ "conn": 1, "from": "server", "frame": output }),
        json!({ "conn": 1, "from": "server", "frame": { "params": { "dataBase64": "aHVzaP8" } } }),
        json!({ "event": "stderr", "base64": "aHVzaP8=" }),
        json!({ "event": "novelty", "base64": "aHVzaP8=" }),
        json!({ "event": "novelty", "data": "aHVzaP8AaHVzaP8AaHVzaP8A" }),
        json!({ "event": "eof", "base64": "aHVzaP8=" }),
    ] {
        let dir = TestFolder::new();
        let session = format!("{}{record}\n", recorded("plain-turn"));
        dir.write("in.jsonl", &session);
        dir.run(&["redact", "--check", "in.jsonl"]).code(1).stdout(contains("unreadable bytes"));
        let out = redacted(&dir, &session, &[]);
        assert!(!out.contains("hush") && !out.contains("aHVzaP8"), "{record}");
        assert!(out.contains("Hello from the model."));
    }
}

#[test]
fn a_programs_output_is_searched_inside_its_base64() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let record = |text: &str| {
        let params = json!({ "deltaBase64": BASE64_STANDARD.encode(text) });
        json!({ "t": 0, "from": "server", "frame": { "method": "x", "params": params } })
            .to_string()
    };
    let session = recorded("plain-turn") + &record(&format!("Use {}.", secrets()[1]));
    let out = redacted(&TestFolder::new(), &session, &[]);
    assert_eq!(out.lines().last().unwrap(), record("Use [secret-1]."));
}

#[test]
fn an_audit_passes_a_frame_that_is_only_laid_out_otherwise() {
    let frame = json!({ "method": "x", "params": { "sha": "0123456789abcdef".repeat(2) } });
    let dir = TestFolder::new();
    let record = json!({ "frame": frame, "from": "server" });
    dir.write("in.jsonl", format!("{}{record}", recorded("plain-turn")));
    dir.run(&["redact", "--check", "in.jsonl"]).success();
}
