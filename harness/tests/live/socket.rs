//! On a socket, the replay and the proxy do as real codex does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use codex_conform::internal::Environment;
use hmac::{Hmac, KeyInit, Mac};

use crate::{BINARY, CODEX, stage};

const UPGRADE: &str = "Host: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
const SECRET: &str = "0123456789abcdef0123456789abcdef";

struct Listening(Child);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.kill().and(self.0.wait()).unwrap();
    }
}

/// Real codex, the replay and the proxy, each to be run with `flags` and the same home.
fn servers(stage: &Environment, flags: &[&str]) -> [Command; 3] {
    let (mut real, version) = (stage.server(), CODEX.version.to_string());
    real.args(flags);
    let [replay, proxy] = [
        &["replay", "plain-turn", "--codex-version", &version, "--"][..],
        &["record", "--force", "-o", "out.jsonl", "--", CODEX.path.to_str().unwrap()],
    ]
    .map(|words| {
        let mut command = Command::new(BINARY);
        command
            .args(words)
            .args(real.get_args())
            .current_dir(stage.workspace())
            .stdin(Stdio::null());
        command.envs(real.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    });
    [real, replay, proxy]
}

/// The address is read from stderr, as a client reads it.
fn start(mut server: Command) -> (Listening, String) {
    let mut child = Listening(server.stderr(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(child.0.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.split_once("listening on: ws://")?.1.to_owned()));
    (child, address.unwrap())
}

/// The status, or nothing if the connection is closed.
fn status(stream: &mut (impl Read + Write), request: &str) -> String {
    stream.write_all(format!("{request}\r\n").as_bytes()).unwrap();
    let (mut head, mut byte) = (String::new(), [0]);
    while !head.ends_with("\r\n\r\n") && stream.read(&mut byte).is_ok_and(|length| length > 0) {
        head.push(byte[0].into());
    }
    head.split(' ').nth(1).unwrap_or_default().into()
}

fn jwt(claims: &str, secret: &str) -> String {
    let signed =
        format!("{}.{}", BASE64.encode(r#"{"alg":"HS256","typ":"JWT"}"#), BASE64.encode(claims));
    let mac =
        Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&signed);
    format!("{signed}.{}", BASE64.encode(mac.finalize().into_bytes()))
}

#[tokio::test]
async fn each_request_before_the_upgrade_gets_the_same_status() {
    let stage = stage("[]").await;
    let file = stage.workspace().join("secret");
    std::fs::write(&file, format!("{SECRET}\n")).unwrap();
    let plain = ["GET /healthz", "HEAD /readyz?a=1", "POST /readyz", "GET /", "POST /"]
        .map(|line| format!("{line} HTTP/1.1\r\nHost: localhost\r\n"));
    let good = r#"{"exp":9999999999,"iss":"us"}"#;
    let tokens = [
        "wrong".into(),
        SECRET.into(),
        jwt(good, SECRET),
        jwt(good, "other"),
        jwt(r#"{"exp":1,"iss":"us"}"#, SECRET),
        jwt(r#"{"exp":9999999999}"#, SECRET),
    ];
    let headers = tokens
        .map(|token| format!("Authorization: Bearer {token}\r\n"))
        .into_iter()
        .chain(["".into(), "Origin: http://localhost\r\n".into()]);
    let requests: Vec<_> = headers
        .map(|header| format!("GET /any HTTP/1.1\r\n{header}{UPGRADE}"))
        .chain(plain)
        .collect();
    let file = file.to_str().unwrap();
    for (auth, upgrades) in [
        (&[][..], 7),
        (&["--ws-auth", "capability-token", "--ws-token-file", file], 1),
        (
            &[
                "--ws-auth",
                "signed-bearer-token",
                "--ws-shared-secret-file",
                file,
                "--ws-issuer",
                "us",
            ],
            1,
        ),
    ] {
        let [real, replay, proxy] =
            servers(&stage, &[&["--listen", "ws://127.0.0.1:0"], auth].concat()).map(|server| {
                let (_server, address) = start(server);
                requests
                    .iter()
                    .map(|request| status(&mut TcpStream::connect(&address).unwrap(), request))
                    .collect::<Vec<_>>()
            });
        assert_eq!(real.iter().filter(|status| *status == "101").count(), upgrades, "{real:?}");
        assert_eq!([&replay, &proxy], [&real, &real]);
        // So the address that the proxy printed was its own.
        assert!(
            std::fs::read_to_string(stage.workspace().join("out.jsonl"))
                .unwrap()
                .contains(r#""event":"open""#)
        );
    }
}

#[tokio::test]
async fn a_bare_unix_url_is_in_the_home_and_a_message_has_a_limit() {
    let stage = stage("[]").await;
    let path =
        stage.workspace().with_file_name("home").join("app-server-control/app-server-control.sock");
    for mut server in servers(&stage, &["--listen", "unix://"]) {
        let _server = Listening(server.stderr(Stdio::null()).spawn().unwrap());
        // Codex prints nothing here, so there is no event to wait for.
        let connect = || {
            std::iter::repeat_with(|| {
                UnixStream::connect(&path).inspect_err(|_| std::thread::yield_now())
            })
            .find_map(Result::ok)
            .unwrap()
        };
        assert_eq!(status(&mut connect(), "GET /healthz HTTP/1.1\r\n"), "");
        for (length, is_answered) in [(16 << 20, true), ((16 << 20) + 1, false)] {
            let mut stream = connect();
            assert_eq!(status(&mut stream, &format!("GET / HTTP/1.1\r\n{UPGRADE}")), "101");
            let mut message = br#"{"id":1,"method":"model/list","params":{}}"#.to_vec();
            message.resize(length, b' ');
            let _ = stream.write_all(
                &[&[0x81, 0xff][..], &(length as u64).to_be_bytes(), &[0; 4], &message].concat(),
            );
            let mut first = [0];
            assert_eq!(
                stream.read(&mut first).is_ok() && first == [0x81],
                is_answered,
                "{server:?}"
            );
        }
        drop(_server);
        std::fs::remove_file(&path).unwrap();
    }
}
