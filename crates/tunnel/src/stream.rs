//! One stream of a tunnel.
//!
//! It begins with eight bytes from the end that opened it, which say what it is for, and one byte in answer. So a
//! stream that could not be served fails before any request has been written to it.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    sync::OwnedSemaphorePermit,
};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt};

const ACCEPTED: u8 = 1;

/// Bytes in both directions. Dropping it closes it at the other end too.
pub struct Stream {
    bytes: Compat<yamux::Stream>,
    /// Counts it among its tunnel's streams.
    _slot: OwnedSemaphorePermit,
}

impl Stream {
    pub(crate) async fn open(stream: yamux::Stream, target: u64, slot: OwnedSemaphorePermit) -> io::Result<Self> {
        let mut bytes = stream.compat();
        bytes.write_u64(target).await?;
        match bytes.read_u8().await {
            Ok(ACCEPTED) => Ok(Self { bytes, _slot: slot }),
            Ok(_) | Err(_) => Err(io::Error::new(io::ErrorKind::ConnectionRefused, "the stream was not accepted")),
        }
    }
}

/// A stream that the other end has opened. Dropping it refuses it.
pub struct IncomingStream {
    /// What it is for, as [`Tunnel::open`](crate::Tunnel::open) was told.
    pub target: u64,
    stream: Stream,
}

impl IncomingStream {
    pub(crate) async fn read(stream: yamux::Stream, slot: OwnedSemaphorePermit) -> io::Result<Self> {
        let mut bytes = stream.compat();
        Ok(Self { target: bytes.read_u64().await?, stream: Stream { bytes, _slot: slot } })
    }

    /// Tells the other end that it will be served.
    pub async fn accept(mut self) -> io::Result<Stream> {
        self.stream.write_u8(ACCEPTED).await?;
        Ok(self.stream)
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.bytes).poll_read(context, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.bytes).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.bytes).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.bytes).poll_shutdown(context)
    }
}

/// This lets an HTTP client keep streams in its pool.
impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}
