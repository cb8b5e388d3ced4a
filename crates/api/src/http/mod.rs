//! The HTTP routes, apart from the gateway's.

mod graphql;
mod session;
mod sign_in;
mod websocket;

use std::{net::IpAddr, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use http::{HeaderValue, StatusCode, header};
use keelward_authority::Error;
use serde_json::json;

pub use self::session::is_forged;
use crate::{Api, graphql::Schema};

/// The server puts this in each request's extensions.
#[derive(Debug, Clone, Copy)]
pub struct ClientAddress(pub IpAddr);

#[derive(Clone)]
pub struct Shared {
    api: Arc<Api>,
    schema: Schema,
}

type Route = (&'static str, fn() -> MethodRouter<Shared>);

/// Every route. A test takes this list and requires that each be accounted for.
pub const ROUTES: &[Route] = &[
    ("/graphql", || post(graphql::execute)),
    ("/graphqlws", || get(websocket::upgrade)),
    ("/auth/session", || get(session::describe).post(session::open).delete(session::close)),
    ("/auth/login", || get(sign_in::begin)),
    ("/auth/callback", || get(sign_in::callback)),
    ("/auth/device", || get(sign_in::device_form).post(sign_in::device_confirm)),
    ("/auth/device/code", || post(sign_in::device_code)),
    ("/auth/token", || post(sign_in::token)),
    ("/.well-known/openid-configuration", || {
        get(async |State(shared): State<Shared>| Json(shared.api.identity.openid_configuration()))
    }),
    ("/.well-known/jwks.json", || {
        get(async |State(shared): State<Shared>| shared.api.identity.public_keys().await.map(Json).map_err(Failure))
    }),
];

pub fn router(api: Arc<Api>) -> Router {
    let router = ROUTES.iter().fold(Router::new(), |router, (path, route)| router.route(path, route()));
    router
        .layer(axum::middleware::map_response(harden))
        .with_state(Shared { schema: crate::graphql::schema(api.clone()), api })
}

async fn harden(mut response: Response) -> Response {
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

fn status(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

/// An error in GraphQL's shape.
struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (
            status(&self.0),
            Json(json!({"errors": [{"message": self.0.to_string(), "extensions": {"code": self.0.code()}}]})),
        )
            .into_response()
    }
}
