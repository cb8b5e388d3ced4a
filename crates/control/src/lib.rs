//! The control plane's services: what Keelward does when it is asked, apart from how it is asked.
//!
//! A service takes the caller's [`Operation`](keelward_authority::Operation) and gets the permits that it needs. One
//! that changes access does so through the ledger, whose draft applies the rule. One that reaches a cluster goes
//! through the gateway as the caller ([`relay`]), where the request is decided again: the control plane opens no
//! cluster's credentials.
//!
//! The gateway and the projector know no database. [`data_plane`] gives them what is stored, and keeps what they
//! report.

pub mod audit;
pub mod clusters;
mod control;
pub mod data_plane;
pub mod follow;
#[cfg(doctest)]
mod forgotten_checks;
pub mod impact;
pub mod kubernetes;
pub mod locks;
pub mod people;
pub mod policy;
pub mod recordings;
pub mod relay;
pub mod requests;
pub mod review;
pub mod revisions;
pub mod scim;
pub mod spreadsheet;
#[cfg(any(test, feature = "testing"))]
pub mod testing;

pub use control::{Control, GATEWAY_SERVER_NAME, GatewayAddress};
