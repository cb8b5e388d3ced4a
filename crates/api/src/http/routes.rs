//! Which handler serves which path.

use axum::{
    Router,
    middleware::map_response,
    response::Response,
    routing::{MethodRouter, any, get, post},
};
use http::{HeaderValue, header};

use super::{discovery, graphql, recordings, scim, session, sign_in, state::RouterState, token_endpoint, websocket};
use crate::{graphql::schema::schema, services::Services};

/// A path, and a function that makes its handlers.
type Route = (&'static str, fn() -> MethodRouter<RouterState>);

/// Every route. A test takes this list and requires that each be accounted for.
pub const ROUTES: &[Route] = &[
    ("/graphql", || post(graphql::execute)),
    ("/graphqlws", || get(websocket::upgrade)),
    ("/recordings/{id}", || get(recordings::export)),
    ("/scim/v2/{*path}", || any(scim::serve)),
    ("/auth/session", || get(session::describe).post(session::open).delete(session::close)),
    ("/auth/login", || get(sign_in::begin)),
    ("/auth/callback", || get(sign_in::callback)),
    ("/auth/device", || get(sign_in::device_form).post(sign_in::device_confirm)),
    ("/auth/device/code", || post(token_endpoint::device_code)),
    ("/auth/token", || post(token_endpoint::token)),
    ("/.well-known/openid-configuration", || get(discovery::configuration)),
    ("/.well-known/jwks.json", || get(discovery::keys)),
];

/// Serves all of [`ROUTES`]. Each request must have a [`ClientAddress`](super::state::ClientAddress).
pub fn router(services: Services) -> Router {
    let state = RouterState { control: services.control.clone(), schema: schema(services), turns: Default::default() };
    let mut router = Router::new();
    for (path, handlers) in ROUTES {
        router = router.route(path, handlers());
    }
    router.layer(map_response(add_security_headers)).with_state(state)
}

/// An answer may hold a token, so no cache keeps one. No page here runs a script, or may be framed.
async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
