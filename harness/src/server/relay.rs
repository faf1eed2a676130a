//! The process that a client takes for codex. It only passes things between the client and a host.
//!
//! They talk over loopback TCP, in packets: a tag, a length and that many bytes.

use std::ffi::OsString;
use std::io;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::copy_bidirectional;

use crate::codex::argv;
use crate::platform::os;
use crate::platform::process::Exit;
use crate::protocol::connection::Listener;

/// To the host: a [`Hello`], then stdin, of which no bytes means its end, and a receipt for each order.
pub(super) const HELLO: u8 = b'H';
pub(super) const STDIN: u8 = b'0';
pub(super) const DONE: u8 = b'D';
pub(super) const FAILED: u8 = b'F';
/// To the relay: the bytes of one write, an address to pass connections to, and at last an [`Exit`].
pub(super) const LISTEN: u8 = b'L';
pub(super) const STDOUT: u8 = b'1';
pub(super) const STDERR: u8 = b'2';
pub(super) const EXIT: u8 = b'X';

/// How to reach a host. It is kept in a private file, since others can read a command line.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub address: SocketAddr,
    pub secret: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub secret: String,
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
}

pub(super) fn send(link: &Mutex<TcpStream>, tag: u8, bytes: &[u8]) -> io::Result<()> {
    let packet = [&[tag][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat();
    link.lock().unwrap_or_else(PoisonError::into_inner).write_all(&packet)
}

/// The next packet. None at the end, and for one of more than `limit` bytes.
pub(super) fn receive(mut link: &TcpStream, limit: u32) -> Option<(u8, Vec<u8>)> {
    let mut head = [0; 5];
    link.read_exact(&mut head).ok()?;
    let [tag, length @ ..] = head;
    let mut bytes =
        vec![0; Some(u32::from_be_bytes(length)).filter(|length| *length <= limit)? as usize];
    link.read_exact(&mut bytes).ok().map(|()| (tag, bytes))
}

/// Relays this process to the host that the file `ticket` names, and returns how to end.
pub fn run(ticket: &Path, arguments: Vec<OsString>) -> Result<Exit> {
    const GONE: &str = "this codex belongs to a run of `check` that is over";
    let Ticket { address, secret } = serde_json::from_slice(&std::fs::read(ticket).context(GONE)?)?;
    let link = TcpStream::connect(address).context(GONE)?;
    link.set_nodelay(true)?;
    let (up, folder) =
        (Arc::new(Mutex::new(link.try_clone()?)), std::env::current_dir().unwrap_or_default());
    send(
        &up,
        HELLO,
        &serde_json::to_vec(&Hello { secret, arguments: arguments.clone(), folder })?,
    )?;

    let ((stdin, stdout), stderr, sender) = (os::take_stdio(), os::stderr()?, up.clone());
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = os::read(&stdin, &mut buffer) {
            send(&sender, STDIN, &buffer[..length])?;
        }
        send(&sender, STDIN, b"")
    });
    // It stays open until the process exits, so that the client sees one event and not two.
    let stdout = std::mem::ManuallyDrop::new(stdout);
    loop {
        let done = match receive(&link, u32::MAX).context(GONE)? {
            (EXIT, exit) => return Ok(serde_json::from_slice(&exit)?),
            (LISTEN, host) => listen(&arguments, &String::from_utf8(host)?),
            (tag, bytes) => os::write_all(if tag == STDOUT { &stdout } else { &stderr }, &bytes)
                .map(|()| String::new())
                .map_err(Into::into),
        };
        let (tag, text) =
            done.map_or_else(|error| (FAILED, format!("{error:#}")), |text| (DONE, text));
        send(&up, tag, text.as_bytes())?;
    }
}

/// The socket is this process's own, so that it closes at the moment that the client kills it.
fn listen(arguments: &[OsString], host: &str) -> Result<String> {
    let (public, host) =
        (argv::endpoint(argv::listen_url(arguments).unwrap_or_default().1)?, argv::endpoint(host)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime
        .block_on(Listener::bind(&public))
        .with_context(|| format!("cannot listen on {public}"))?;
    let public = listener.endpoint().to_string();
    let accepting = async move {
        loop {
            let (mut stream, host) = (listener.accept().await, host.clone());
            tokio::spawn(
                async move { copy_bidirectional(&mut stream, &mut host.dial().await?).await },
            );
        }
    };
    std::thread::spawn(move || runtime.block_on(accepting));
    Ok(public)
}
