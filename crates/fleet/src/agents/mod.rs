//! The server's side of the agents.
//!
//! An agent dials whichever replica the load balancer gives it. The [`Switchboard`] there admits it, and a keeper sees
//! that its key stays current. Each replica also has a tunnel to every other, over which it hears of their agents and
//! opens streams to them. So a cluster's [`Roster`] has a route to each of its agents, wherever that is connected.
//!
//! **An agent of another cluster.** A key is on record for one cluster, and the roster that an agent joins is read
//! from its permit.
//!
//! **A key that has ended.** Whenever the key on record changes, each connected agent must show the new one, which
//! only those that can read the cluster's Secret have.
//!
//! **A stranger who calls as a replica.** A stream from a replica reaches an agent with no further check. So each
//! process makes a token that it never stores, and publishes the digest. A copy of the database does not give one.

mod attendance;
mod keeper;
mod local;
mod peers;
mod registry;
mod roster;
mod route;
mod switchboard;

pub(crate) use attendance::NoAgent;
pub use attendance::{Attendance, ConnectedAgent};
pub use registry::{AgentRegistry, Replica};
pub(crate) use roster::{ClusterId, Roster, Rosters};
pub use switchboard::Switchboard;
