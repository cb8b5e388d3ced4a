//! `POST /graphql`.

use std::time::Duration;

use axum::{
    Extension, Json,
    body::{Body, to_bytes},
    extract::State,
};
use http::{HeaderMap, header};
use keelward_authority::Error;
use keelward_gateway::bearer;
use keelward_identity::Door;

use super::{ClientAddress, Failure, Shared, session};
use crate::graphql::Sender;

/// Room for a chart. An admin gets room for the largest policy, escaped as JSON.
const LARGEST_BODY: usize = 16 << 20;
const LARGEST_BODY_OF_ADMIN: usize = 128 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) async fn execute(
    State(Shared { api, schema }): State<Shared>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<async_graphql::Response>, Failure> {
    // Nothing is read from a stranger.
    let cookie = session::cookie_token(&headers);
    let caller = api.identity.authenticate(bearer(&headers).or(cookie.as_deref()), Door::Api, Some(client)).await?;
    // A form on another site cannot send this type.
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !content_type.is_some_and(|given| given.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Error::bad_input("the content type must be application/json").into());
    }
    let is_admin = api.authority.state()?.policy.is_admin(&caller.principal, jiff::Timestamp::now());
    let limit = if is_admin { LARGEST_BODY_OF_ADMIN } else { LARGEST_BODY };
    let too_large =
        || Error::bad_input(format!("the request is over the limit of {} MiB, or did not arrive", limit >> 20));
    if http_body::Body::size_hint(&body).lower() > limit as u64 {
        return Err(too_large().into());
    }
    let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, limit))
        .await
        .ok()
        .and_then(Result::ok)
        .ok_or_else(too_large)?;
    // Serde's own words could quote a kubeconfig or Helm values.
    let request: async_graphql::Request = serde_json::from_slice(&body)
        .map_err(|error| Error::bad_input(format!("the body is not a GraphQL request (column {})", error.column())))?;
    drop(body);
    // A mutation runs to its end even if the caller hangs up.
    let response = api.jobs.spawn(async move { schema.execute(request.data(Sender { caller, client })).await });
    Ok(Json(response.await.map_err(Error::internal)?))
}
