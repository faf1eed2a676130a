//! Keeps a stand-in in this process, and lends it to each process that a client starts as codex.

use std::io;
use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use anyhow::Result;
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

use super::relay::{Hello, Ticket};
use super::{Expose, Launch, Outflow, Transport, relay, say, shim};
use crate::platform::process::Exit;
use crate::platform::{files, os};

/// More than any command line, and than one read of stdin.
const MAX_PACKET_BYTES: u32 = 16 << 20;

/// Dropping it ends every relay, even one that has left its process group and its environment.
pub struct Host {
    /// The executable that a client runs.
    pub codex: PathBuf,
    pub transport: Arc<Transport>,
    _acceptor: JoinSet<io::Result<()>>,
}

impl Host {
    /// Writes a `codex` into `folder`, and serves it.
    pub async fn open(folder: &Path, shared: Arc<Transport>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let secret = format!("{:x}{:x}", getrandom::u64()?, getrandom::u64()?);
        let (ticket, path) =
            (Ticket { address: listener.local_addr()?, secret }, folder.join("ticket"));
        files::write_as(files::PRIVATE, &path, &serde_json::to_vec(&ticket)?)?;
        let (mut acceptor, transport) = (JoinSet::new(), shared.clone());
        acceptor.spawn(async move {
            let mut relays = Vec::new();
            loop {
                let link = listener.accept().await?.0.into_std()?;
                link.set_nonblocking(false).and(link.set_nodelay(true))?;
                relays.push(RelayConnection(link.try_clone()?));
                let (relay, secret, shared) =
                    (RelayConnection(link), ticket.secret.clone(), shared.clone());
                std::thread::spawn(move || relay.attend(&secret, shared));
            }
        });
        Ok(Self {
            codex: shim::running(folder, &["relay".into(), path.into()])?,
            transport,
            _acceptor: acceptor,
        })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.transport.backend.close();
    }
}

struct RelayConnection(TcpStream);

impl RelayConnection {
    /// None if it is a stranger, or has left.
    fn attend(self, secret: &str, shared: Arc<Transport>) -> Option<()> {
        let hello: Hello =
            serde_json::from_slice(&relay::receive(&self.0, MAX_PACKET_BYTES)?.1).ok()?;
        (hello.secret == secret).then_some(())?;
        let (down, (stdin, feed)) =
            (Arc::new(Mutex::new(self.0.try_clone().ok()?)), io::pipe().ok()?);
        let ((receipt, receipts), (alive, ended)) = (mpsc::channel(), watch::channel(()));
        std::thread::spawn(move || {
            let (mut feed, _alive) = (Some(feed), alive);
            while let Some((tag, bytes)) = relay::receive(&self.0, MAX_PACKET_BYTES) {
                match tag {
                    relay::DONE | relay::FAILED => {
                        let text = String::from_utf8_lossy(&bytes).into_owned();
                        let _ = receipt.send(if tag == relay::DONE {
                            Ok(text)
                        } else {
                            Err(io::Error::other(text))
                        });
                    }
                    _ => {
                        feed = feed
                            .take()
                            .filter(|mut feed| !bytes.is_empty() && feed.write_all(&bytes).is_ok())
                    }
                }
            }
        });

        // Waiting for each receipt keeps writes apart, and blocks as a full pipe would.
        let receipts = Arc::new(Mutex::new(receipts));
        let order = |tag| -> Expose {
            let (down, receipts) = (down.clone(), receipts.clone());
            Arc::new(move |bytes| {
                let receipts = receipts.lock().unwrap_or_else(PoisonError::into_inner);
                relay::send(&down, tag, bytes)?;
                receipts.recv().unwrap_or(Err(io::ErrorKind::BrokenPipe.into()))
            })
        };
        let [stdout, stderr] = [relay::STDOUT, relay::STDERR]
            .map(order)
            .map(|write| -> Outflow { Arc::new(move |bytes| write(bytes).map(drop)) });
        let (Hello { arguments, folder, .. }, stdin) = (hello, os::into_file(stdin));
        let served = shared.serve(Launch {
            arguments,
            folder,
            stdin,
            stdout,
            stderr: stderr.clone(),
            expose: Some(order(relay::LISTEN)),
            ended,
        });
        let exit = served.inspect_err(|error| say(&stderr, &format!("error: {error:#}")));
        relay::send(&down, relay::EXIT, &serde_json::to_vec(&exit.unwrap_or(Exit::with(2))).ok()?)
            .ok()
    }
}

impl Drop for RelayConnection {
    fn drop(&mut self) {
        os::hang_up(&self.0);
    }
}
