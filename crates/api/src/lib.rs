//! The API: GraphQL and the sign-in routes, and nothing else.
//!
//! A resolver reads its arguments, turns its caller into an operation, calls one of the [`Services`] and converts the
//! result. It decides nothing. What is checked here is only what belongs to the transport: the size and cost of a
//! query, the origin of a browser's request, and where a token is carried.

mod graphql;
mod http;
mod services;

pub use graphql::schema::sdl;
pub use http::{ClientAddress, ROUTES, is_forged, router};
pub use services::Services;
