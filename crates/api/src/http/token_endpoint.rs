//! The OAuth endpoints at which a CLI or a CI job gets its tokens.

use axum::{
    Extension, Form, Json,
    extract::State,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use keelward_authority::Error;
use keelward_identity::SignInOptions;
use keelward_policy::syntax::Name;
use serde::Deserialize;
use serde_json::json;

use super::{
    failure::{Failure, retry_after, status_of},
    state::{ClientAddress, RouterState},
};

/// `POST /auth/device/code`.
pub(super) async fn device_code(
    State(state): State<RouterState>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    Form(options): Form<SignInOptions>,
) -> Result<Response, Failure> {
    let codes = state.identity().begin_device_sign_in(options, Some(client)).await?;
    Ok(Json(codes).into_response())
}

/// What a client offers for tokens.
#[derive(Deserialize)]
#[serde(tag = "grant_type")]
pub(super) enum Grant {
    #[serde(rename = "authorization_code")]
    Code { code: String, code_verifier: String },
    #[serde(rename = "refresh_token")]
    Refresh { refresh_token: String },
    #[serde(rename = "urn:ietf:params:oauth:grant-type:device_code")]
    Device { device_code: String },
    #[serde(rename = "urn:ietf:params:oauth:grant-type:token-exchange")]
    Exchange { provider: Name, subject_token: String },
}

/// `POST /auth/token`.
pub(super) async fn token(
    State(state): State<RouterState>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    Form(grant): Form<Grant>,
) -> Response {
    let identity = state.identity();
    let client = Some(client);
    let outcome = match grant {
        Grant::Code { code, code_verifier } => identity.redeem_code(&code, &code_verifier, client).await,
        Grant::Refresh { refresh_token } => identity.refresh(&refresh_token, client).await,
        Grant::Exchange { provider, subject_token } => identity.exchange(&provider, &subject_token, client).await,
        Grant::Device { device_code } => match identity.redeem_device_code(&device_code, client).await {
            Ok(Some(session)) => Ok(session),
            Ok(None) => return authorization_pending(),
            Err(error) => Err(error),
        },
    };
    match outcome {
        Ok(session) => Json(session).into_response(),
        Err(error) => oauth_error(&error),
    }
}

fn authorization_pending() -> Response {
    (StatusCode::BAD_REQUEST, Json(json!({"error": "authorization_pending"}))).into_response()
}

/// The code tells a client whether the same grant is worth trying again.
fn oauth_error(error: &Error) -> Response {
    let code = match error {
        Error::Unavailable(_) | Error::RateLimited { .. } => "temporarily_unavailable",
        _ => "invalid_grant",
    };
    (status_of(error), retry_after(error), Json(json!({"error": code, "error_description": error.to_string()})))
        .into_response()
}
