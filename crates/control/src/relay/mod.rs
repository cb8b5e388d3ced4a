//! The control plane's only way to a cluster: through the gateway, as the caller, with a token minted for the request.
//!
//! Each request is decided here first, so that it is on record under the name of the API's own operation. The gateway
//! then decides it again, by labels that may be newer than ours.

mod deciding;
mod sending;
mod session;

pub use deciding::{Coverage, Location, labels_of};
pub(crate) use deciding::{attributes_of, encode_query, request};
pub(crate) use sending::{Content, json_and_warnings, lines};
pub use session::Relay;
