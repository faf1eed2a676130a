//! What a relay and its host send each other, over loopback TCP.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tokio_util::bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::{Decoder, Encoder, LengthDelimitedCodec};

/// How to reach a host. It is kept in a private file, since others can read a command line.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub address: SocketAddr,
    pub secret: String,
    /// The `CODEX_HOME` that the client is given.
    pub home: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub secret: String,
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
}

pub(super) struct Packet {
    pub kind: Kind,
    pub bytes: Bytes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// To the host, first: a [`Hello`].
    Hello,
    /// To the host: what one read gave. No bytes mean the end.
    Stdin,
    /// To the host: the latest command is carried out, with this result.
    Done,
    /// To the host: the latest command has failed, for this reason.
    Failed,
    /// To the host: the same, through no fault of the client's.
    OwnFault,
    /// A command: listen as the arguments say, and pass each connection to this address.
    Listen,
    /// A command: write these bytes, in one write.
    Stdout,
    /// The same, for stderr.
    Stderr,
    /// To the relay, last: how to end.
    Exit,
}

impl Kind {
    fn from_byte(byte: u8) -> Option<Self> {
        use Kind::*;
        let all = [Hello, Stdin, Done, Failed, OwnFault, Listen, Stdout, Stderr, Exit];
        all.into_iter().find(|kind| *kind as u8 == byte)
    }
}

impl Packet {
    pub fn new(kind: Kind, bytes: &[u8]) -> Self {
        Self { kind, bytes: Bytes::copy_from_slice(bytes) }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

/// A packet is a length, a byte for its kind, and its bytes.
pub(super) struct Codec(LengthDelimitedCodec);

impl Codec {
    /// Anybody on this machine can connect to a host. The limit is more than any command line, and
    /// than one read of stdin.
    pub fn to_host() -> Self {
        Self::with_limit(16 << 20)
    }

    pub fn to_relay() -> Self {
        Self::with_limit(u32::MAX as usize)
    }

    fn with_limit(bytes: usize) -> Self {
        Self(LengthDelimitedCodec::builder().max_frame_length(bytes).new_codec())
    }
}

impl Encoder<Packet> for Codec {
    type Error = io::Error;

    fn encode(&mut self, packet: Packet, buffer: &mut BytesMut) -> io::Result<()> {
        let body = [&[packet.kind as u8][..], &packet.bytes].concat();
        self.0.encode(Bytes::from(body), buffer)
    }
}

impl Decoder for Codec {
    type Item = Packet;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Packet>> {
        let Some(mut body) = self.0.decode(buffer)? else { return Ok(None) };
        let kind = body.try_get_u8().ok().and_then(Kind::from_byte);
        let kind = kind.ok_or(io::ErrorKind::InvalidData)?;
        Ok(Some(Packet { kind, bytes: body.freeze() }))
    }
}
