//! The two protocols that carry a shell. Each carries the same five channels.

mod channels;
mod spdy;
mod websocket;

use http::{HeaderMap, header};

use self::{spdy::Spdy, websocket::WebSocket};

pub use self::channels::Unreadable;
pub(crate) use self::channels::{Channel, OnData, Sender};
#[cfg(test)]
pub(crate) use self::spdy::DICTIONARY;

/// Follows the frames of one shell, in both directions.
pub struct Wire {
    protocol: Protocol,
    /// From version 4 on, the status is JSON. Before that it is plain text, and empty on success.
    has_json_status: bool,
}

enum Protocol {
    WebSocket(WebSocket),
    Spdy(Box<Spdy>),
}

impl Wire {
    /// The protocol that the cluster has chosen, from the headers with which it switched to it.
    pub fn chosen_in(answer: &HeaderMap) -> Result<Self, Unreadable> {
        let value = |name: &str| answer.get(name).map(|value| value.as_bytes()).unwrap_or_default();
        if answer.contains_key(header::SEC_WEBSOCKET_EXTENSIONS) {
            return Err(Unreadable("its frames are compressed"));
        }

        let websocket = |is_base64| Protocol::WebSocket(WebSocket::new(is_base64));
        let (protocol, has_json_status) = match &*value("upgrade").to_ascii_lowercase() {
            b"websocket" => match value("sec-websocket-protocol") {
                b"" | b"channel.k8s.io" => (websocket(false), false),
                b"base64.channel.k8s.io" => (websocket(true), false),
                b"v4.channel.k8s.io" | b"v5.channel.k8s.io" => (websocket(false), true),
                b"v4.base64.channel.k8s.io" => (websocket(true), true),
                _ => return Err(Unreadable("its WebSocket subprotocol is unknown")),
            },
            b"spdy/3.1" => match value("x-stream-protocol-version") {
                b"" | b"channel.k8s.io" | b"v2.channel.k8s.io" | b"v3.channel.k8s.io" => {
                    (Protocol::Spdy(Box::default()), false)
                }
                b"v4.channel.k8s.io" | b"v5.channel.k8s.io" => (Protocol::Spdy(Box::default()), true),
                _ => return Err(Unreadable("its version of SPDY's channels is unknown")),
            },
            _ => return Err(Unreadable("its protocol is neither WebSocket nor SPDY")),
        };
        Ok(Self { protocol, has_json_status })
    }

    /// Takes the next bytes of one direction.
    pub(crate) fn read(&mut self, sender: Sender, bytes: &[u8], on_data: OnData) -> Result<(), Unreadable> {
        match &mut self.protocol {
            Protocol::WebSocket(websocket) => websocket.read(sender, bytes, on_data),
            Protocol::Spdy(spdy) => spdy.read(sender, bytes, on_data),
        }
    }

    /// Whether the cluster's frames can be understood without the client's.
    pub(crate) fn names_channels_in_each_frame(&self) -> bool {
        matches!(self.protocol, Protocol::WebSocket(_))
    }

    pub(crate) fn has_json_status(&self) -> bool {
        self.has_json_status
    }

    /// A frame that gives the client these bytes. There is none while the cluster is in the middle of a frame of its
    /// own, or has not opened the channel.
    pub(crate) fn frame_for_client(&self, channel: Channel, bytes: &[u8]) -> Option<Vec<u8>> {
        match &self.protocol {
            Protocol::WebSocket(websocket) => websocket.frame_for_client(channel, bytes),
            Protocol::Spdy(spdy) => spdy.frame_for_client(channel, bytes),
        }
    }

    /// What is sent last, before the connection is closed.
    pub(crate) fn closing_frame(&self) -> &'static [u8] {
        match &self.protocol {
            Protocol::WebSocket(_) => &websocket::NORMAL_CLOSE,
            Protocol::Spdy(_) => &[],
        }
    }
}
