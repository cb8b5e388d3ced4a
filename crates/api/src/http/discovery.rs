//! `/.well-known`: what a cluster reads in order to check direct tokens.

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};

use super::{failure::Failure, state::RouterState};

pub(super) async fn configuration(State(state): State<RouterState>) -> Response {
    Json(state.identity().openid_configuration()).into_response()
}

pub(super) async fn keys(State(state): State<RouterState>) -> Result<Response, Failure> {
    let keys = state.identity().public_keys().await?;
    Ok(Json(keys).into_response())
}
