//! The process that a client takes for codex. It only passes things between the client and a host.
//!
//! Its stdio blocks, so it has a thread for each direction.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio::io::copy_bidirectional;
use tokio_util::bytes::BytesMut;
use tokio_util::codec::{Decoder, Encoder};

use super::lock;
use super::packet::{Codec, Hello, Kind, Packet, Ticket};
use super::socket::listen_on;
use crate::codex::argv;
use crate::platform::os;
use crate::platform::process::Exit;

const HOST_IS_GONE: &str = "this codex belongs to a run of `check` that is over";

const READ_BYTES: usize = 1 << 16;

/// Relays this process to the host that the file `ticket` names, and returns how to end.
pub fn run(ticket: &Path, arguments: Vec<OsString>) -> Result<Exit> {
    let ticket: Ticket = serde_json::from_slice(&std::fs::read(ticket).context(HOST_IS_GONE)?)?;
    let stream = TcpStream::connect(ticket.address).context(HOST_IS_GONE)?;
    stream.set_nodelay(true)?;
    let to_host = ToHost(Arc::new(Mutex::new(stream.try_clone()?)));
    let mut from_host = FromHost::new(stream);

    let folder = std::env::current_dir().unwrap_or_default();
    let hello = Hello { secret: ticket.secret, arguments, folder };
    to_host.send(Kind::Hello, &serde_json::to_vec(&hello)?)?;

    let (stdin, stdout) = os::take_stdio();
    // It stays open until the process exits, so that the client sees one event and not two.
    let stdout = ManuallyDrop::new(stdout);
    let stderr = os::stderr()?;
    let sender = to_host.clone();
    std::thread::spawn(move || pass_stdin(&stdin, &sender));
    loop {
        let packet = from_host.receive().context(HOST_IS_GONE)?;
        let result = match packet.kind {
            Kind::Exit => return Ok(serde_json::from_slice(&packet.bytes)?),
            Kind::Listen => listen(&hello.arguments, &packet.text()),
            Kind::Stdout => write(&stdout, &packet.bytes),
            _ => write(&stderr, &packet.bytes),
        };
        match result {
            Ok(text) => to_host.send(Kind::Done, text.as_bytes())?,
            Err(error) => {
                let is_ours = packet.kind == Kind::Listen
                    && is_own_fault(&error, &hello.arguments, &ticket.home);
                let kind = if is_ours { Kind::OwnFault } else { Kind::Failed };
                to_host.send(kind, format!("{error:#}").as_bytes())?;
            }
        }
    }
}

fn pass_stdin(stdin: &File, to_host: &ToHost) -> io::Result<()> {
    let mut buffer = vec![0; READ_BYTES];
    while let Ok(length @ 1..) = os::read(stdin, &mut buffer) {
        to_host.send(Kind::Stdin, &buffer[..length])?;
    }
    to_host.send(Kind::Stdin, b"")
}

fn write(file: &File, bytes: &[u8]) -> Result<String> {
    os::write_all(file, bytes)?;
    Ok(String::new())
}

/// Returns where it listens. The socket is this process's own, so that it closes at the moment that
/// the client kills it.
fn listen(arguments: &[OsString], host: &str) -> Result<String> {
    let url = argv::listen_url(arguments).unwrap_or_default();
    let public = argv::endpoint(url)?;
    let host = argv::endpoint(host)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(listen_on(&public))?;
    let public = listener.endpoint().to_string();
    let accepting = async move {
        loop {
            let mut stream = listener.accept().await;
            let host = host.clone();
            tokio::spawn(
                async move { copy_bidirectional(&mut stream, &mut host.dial().await?).await },
            );
        }
    };
    std::thread::spawn(move || runtime.block_on(accepting));
    Ok(public)
}

/// A bare `unix://` in the home that we gave is an address of our choice. If it is taken, though,
/// the client has started two servers there.
fn is_own_fault(error: &anyhow::Error, arguments: &[OsString], home: &Path) -> bool {
    let is_bare = argv::listen_url(arguments) == Some(argv::IN_HOME);
    let is_our_home = std::env::var_os("CODEX_HOME").is_some_and(|own| own == home);
    let kind = error.downcast_ref().map(io::Error::kind);
    is_bare && is_our_home && kind != Some(io::ErrorKind::AddrInUse)
}

#[derive(Clone)]
struct ToHost(Arc<Mutex<TcpStream>>);

impl ToHost {
    fn send(&self, kind: Kind, bytes: &[u8]) -> io::Result<()> {
        let mut buffer = BytesMut::new();
        Codec::to_host().encode(Packet::new(kind, bytes), &mut buffer)?;
        lock(&self.0).write_all(&buffer)
    }
}

struct FromHost {
    stream: TcpStream,
    codec: Codec,
    chunk: Vec<u8>,
    undecoded: BytesMut,
}

impl FromHost {
    fn new(stream: TcpStream) -> Self {
        let chunk = vec![0; READ_BYTES];
        Self { stream, codec: Codec::to_relay(), chunk, undecoded: BytesMut::new() }
    }

    /// None once the host has gone.
    fn receive(&mut self) -> Option<Packet> {
        loop {
            if let Some(packet) = self.codec.decode(&mut self.undecoded).ok()? {
                return Some(packet);
            }
            match self.stream.read(&mut self.chunk) {
                Ok(length @ 1..) => self.undecoded.extend_from_slice(&self.chunk[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return None,
            }
        }
    }
}
