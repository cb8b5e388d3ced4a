//! The HTTP routes, apart from the gateway's. They read a request, call one service, and write its answer. Nothing is
//! decided here.
//!
//! **A stranger who sends a lot.** The body of a GraphQL request is read only after its token has been checked, and
//! only up to a limit. A WebSocket has a few seconds to present a token, and holds only so many subscriptions.
//!
//! **A page of another site.** The console's token is in a cookie that scripts cannot read and that other sites cannot
//! send. The server turns away what [`is_forged`] picks out, and GraphQL takes no content type that a form can send.
//!
//! **A connection that outlives its token.** A WebSocket is closed as soon as its credential stops counting.

mod bodies;
mod cookies;
mod discovery;
mod failure;
mod graphql;
mod origin;
mod pages;
mod recordings;
mod routes;
mod scim;
mod session;
mod sign_in;
mod state;
#[cfg(test)]
mod tests;
mod token_endpoint;
mod websocket;

pub use origin::is_forged;
pub use routes::{ROUTES, router};
pub use state::ClientAddress;
