//! `POST /graphql`.

use std::time::Duration;

use axum::{
    Extension, Json,
    body::{Body, to_bytes},
    extract::State,
};
use http::{HeaderMap, header};
use jiff::Timestamp;
use keelward_authority::{Caller, Error, Result};
use tokio::time::timeout;
use tracing::Instrument;

use super::{
    cookies::presented_token,
    failure::Failure,
    state::{ClientAddress, RouterState},
};
use crate::graphql::context::Sender;

const MEBIBYTE: usize = 1 << 20;
/// Room for a chart.
const LARGEST_BODY: usize = 16 * MEBIBYTE;
/// Room for the largest policy, escaped as JSON.
const LARGEST_BODY_OF_ADMIN: usize = 128 * MEBIBYTE;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) async fn execute(
    State(state): State<RouterState>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<async_graphql::Response>, Failure> {
    // Nothing is read from a stranger.
    let token = presented_token(&headers);
    let caller = state.authenticate(token.as_deref(), client).await?;
    // A form on another site cannot send this type.
    if !is_json(&headers) {
        return Err(Error::bad_input("the content type must be application/json").into());
    }
    let limit = body_limit(&state, &caller)?;
    let request = read_request(body, limit).await?.data(Sender { caller, client });

    // A mutation runs to its end even if the caller hangs up.
    let RouterState { control, schema } = state;
    let execution = control.jobs().spawn(async move { schema.execute(request).await }.in_current_span());
    Ok(Json(execution.await.map_err(Error::internal)?))
}

fn is_json(headers: &HeaderMap) -> bool {
    let Some(Ok(content_type)) = headers.get(header::CONTENT_TYPE).map(|value| value.to_str()) else { return false };
    let media_type = content_type.split(';').next().unwrap_or_default();
    media_type.trim().eq_ignore_ascii_case("application/json")
}

fn body_limit(state: &RouterState, caller: &Caller) -> Result<usize> {
    let is_admin = state.control.authority().state()?.policy.is_admin(&caller.principal, Timestamp::now());
    Ok(if is_admin { LARGEST_BODY_OF_ADMIN } else { LARGEST_BODY })
}

async fn read_request(body: Body, limit: usize) -> Result<async_graphql::Request> {
    let too_large =
        || Error::bad_input(format!("the request is over the limit of {} MiB, or did not arrive", limit / MEBIBYTE));
    let announced_size = http_body::Body::size_hint(&body).lower();
    if announced_size > limit as u64 {
        return Err(too_large());
    }
    let Ok(Ok(bytes)) = timeout(BODY_TIMEOUT, to_bytes(body, limit)).await else {
        return Err(too_large());
    };
    // Serde's own words could quote a kubeconfig or Helm values.
    serde_json::from_slice(&bytes)
        .map_err(|error| Error::bad_input(format!("the body is not a GraphQL request (column {})", error.column())))
}
