//! Many streams over one WebSocket, and what an agent and the server say over it.
//!
//! An agent [dials](dial) the server, and the server [accepts](Invitation). To a proxy or a load balancer that is one
//! ordinary WebSocket. Inside it, yamux carries any number of [`Stream`]s, each with a window of its own, so a stream
//! whose reader has stalled holds up no other. One end of a [`Tunnel`] opens streams, and the other serves them.
//! Replicas use the same tunnels to reach each other's agents.
//!
//! A stream to an agent is a connection of HTTP/1.1, as one to an API server would be. So upgrades and
//! `Expect: 100-continue` need nothing of their own. [`protocol`] has the rest of what the two ends must agree on.
//!
//! **An end that has stopped.** Each end says something every second. After a short silence the tunnel is
//! [`Health::Silent`], so that new requests go elsewhere, and only after a long one are its streams ended.
//!
//! **An agent that floods the server.** The end that opens streams takes none, and a message has a largest size.

mod handshake;
mod health;
mod messages;
pub mod protocol;
mod stream;
#[cfg(test)]
mod tests;
mod tunnel;

pub use handshake::{DialError, Invitation, Socket, client_builder, dial};
pub use health::Health;
pub use stream::{IncomingStream, Stream};
pub use tunnel::Tunnel;
