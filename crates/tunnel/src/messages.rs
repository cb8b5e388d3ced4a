//! Carrying the multiplexer's bytes as WebSocket messages, and noticing when none come.
//!
//! The multiplexer writes to a pipe in memory, and whatever has gathered there goes out as one message. So under load
//! many requests share one write to the network.

use std::time::Duration;

use bytes::Bytes;
use futures::{Sink, SinkExt, Stream, StreamExt};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream},
    sync::{Notify, watch},
    time::timeout,
};
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::io::ReaderStream;

use crate::{handshake::Socket, health::Health};

/// An end that has had nothing to say for this long sends an empty message.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
pub(crate) const SILENT_AFTER: Duration = Duration::from_millis(2500);
pub(crate) const DEAD_AFTER: Duration = Duration::from_secs(15);
/// How much is sent in one message, at most.
pub(crate) const BATCH: usize = 32 << 10;
/// The one text message. It asks the other end to open no more streams.
const LEAVING: &str = "leaving";

type Error = Box<dyn std::error::Error + Send + Sync>;

/// Copies both ways between the socket and the pipe, until either ends.
pub(crate) async fn carry(
    socket: Socket,
    pipe: DuplexStream,
    health: &watch::Sender<Health>,
    leaving: &Notify,
) -> Result<(), Error> {
    let (outgoing, incoming) = socket.0.split();
    let (from_multiplexer, to_multiplexer) = tokio::io::split(pipe);
    tokio::select! {
        outcome = send(from_multiplexer, outgoing, leaving) => outcome,
        outcome = receive(incoming, to_multiplexer, health) => outcome,
    }
}

async fn send(
    pipe: impl AsyncRead + Unpin,
    mut socket: impl Sink<Message, Error = tungstenite::Error> + Unpin,
    leaving: &Notify,
) -> Result<(), Error> {
    let mut batches = ReaderStream::with_capacity(pipe, BATCH);
    loop {
        let message = tokio::select! {
            batch = timeout(HEARTBEAT_INTERVAL, batches.next()) => match batch {
                Ok(Some(bytes)) => Message::Binary(bytes?),
                Ok(None) => return Ok(()),
                Err(_) => Message::Binary(Bytes::new()),
            },
            () = leaving.notified() => Message::text(LEAVING),
        };
        socket.send(message).await?;
    }
}

async fn receive(
    mut socket: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
    mut pipe: impl AsyncWrite + Unpin,
    health: &watch::Sender<Health>,
) -> Result<(), Error> {
    loop {
        let message = match timeout(SILENT_AFTER, socket.next()).await {
            Ok(message) => message,
            Err(_) => {
                change(health, Health::Answering, Health::Silent);
                let late = timeout(DEAD_AFTER - SILENT_AFTER, socket.next()).await;
                let message = late.map_err(|_| "the other end has fallen silent")?;
                change(health, Health::Silent, Health::Answering);
                message
            }
        };
        match message.transpose()? {
            // The multiplexer stops reading only while the other end does not read its answers.
            Some(Message::Binary(bytes)) => timeout(DEAD_AFTER, pipe.write_all(&bytes)).await??,
            Some(Message::Text(text)) if text == LEAVING => change(health, Health::Answering, Health::Leaving),
            Some(Message::Close(_)) | None => return Ok(()),
            Some(_) => {}
        }
    }
}

fn change(health: &watch::Sender<Health>, from: Health, to: Health) {
    if *health.borrow() == from {
        health.send_replace(to);
    }
}
