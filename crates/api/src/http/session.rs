//! `/auth/session`: whether the console is signed in, signing it in with a typed token, and signing out.

use axum::{
    Extension, Json,
    extract::State,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode};
use keelward_authority::Error;
use keelward_identity::ProviderChoice;
use keelward_policy::syntax::Name;
use serde::{Deserialize, Serialize};

use super::{
    cookies::{SESSION_COOKIE, presented_token},
    failure::Failure,
    state::{ClientAddress, RouterState},
};

/// What the sign-in page needs to know.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    signed_in: bool,
    /// Why the browser's session does not work, if it has one.
    reason: Option<String>,
    providers: Vec<Provider>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Provider {
    name: Name,
    display_name: String,
}

impl From<ProviderChoice> for Provider {
    fn from(choice: ProviderChoice) -> Self {
        Self { name: choice.name, display_name: choice.display_name }
    }
}

pub(super) async fn describe(
    State(state): State<RouterState>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
) -> Response {
    let (signed_in, fault) = match SESSION_COOKIE.read(&headers) {
        Some(token) => {
            let fault = state.authenticate(Some(token.as_str()), client).await.err();
            // An outage suspends a sign-in without ending it, and the page must still offer to sign out.
            (matches!(fault, None | Some(Error::Unavailable(_))), fault)
        }
        None => (false, None),
    };
    let reason = fault.map(|error| error.to_string());
    let providers = state.identity().provider_choices().into_iter().map(Provider::from).collect();
    Json(Description { signed_in, reason, providers }).into_response()
}

#[derive(Deserialize)]
pub(super) struct TypedToken {
    token: String,
}

/// Signs the console in with a token that someone has typed.
pub(super) async fn open(
    State(state): State<RouterState>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    Json(typed): Json<TypedToken>,
) -> Result<Response, Failure> {
    let token = state.identity().sign_in_with_token(typed.token.trim(), Some(client)).await?;
    Ok((StatusCode::NO_CONTENT, SESSION_COOKIE.set(&token)).into_response())
}

/// Signs out the console by its cookie, or the CLI by its token. It succeeds only once that has stopped working.
pub(super) async fn close(
    State(state): State<RouterState>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    if let Some(token) = presented_token(&headers) {
        state.identity().sign_out_token(&token, Some(client)).await?;
    }
    Ok((StatusCode::NO_CONTENT, SESSION_COOKIE.remove()).into_response())
}
