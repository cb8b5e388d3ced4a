//! The agent, which runs in or beside a cluster that the server cannot reach. It decides nothing and stores no policy.
//!
//! It dials the server, and passes each request that comes down the tunnel on to its API server. On the way it adds the
//! token of one of Keelward's two ServiceAccounts, which it gets from the cluster itself and keeps in memory.
//!
//! **A server that asks for another host.** The host of a request is never read. The agent has one address, and
//! follows no redirect.
//!
//! **A server that poses as a part of Kubernetes.** The gateway's token may impersonate anyone, so a request is refused
//! if it names a `system:` user, or a group that is not one of Keelward's.
//!
//! **A token that leaves the cluster.** No request gets a token for a ServiceAccount of Keelward's namespace, or sees a
//! Secret there. That also keeps the agent's own key from someone who may read all other Secrets.
//!
//! These hold whatever the server sends, and they do not make a hostile server harmless: it can still do all that the
//! projector's ClusterRole allows.
//!
//! **A grant that outlives an outage.** The projector marks each subject that expires, on the binding itself. Without
//! the server, the agent takes such subjects out on time. It has no code that adds one.

mod dialing;
mod expiry;
mod relay;
mod rules;
mod run;
mod secrets;
mod tokens;

pub use run::run;
