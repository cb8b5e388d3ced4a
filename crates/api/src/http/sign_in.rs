//! The routes of signing in: the pages that a browser sees, and the token endpoint.

use axum::{
    Extension, Form, Json,
    extract::{Query, State},
    response::{Html, IntoResponse, Redirect, Response},
};
use cookie::SameSite;
use html_escape::encode_quoted_attribute as escape;
use http::{HeaderMap, StatusCode};
use keelward_authority::{Error, Result};
use keelward_identity::{Delivery, Finished};
use keelward_policy::syntax::Name;
use serde::Deserialize;
use serde_json::json;

use super::{
    ClientAddress, Failure, Shared,
    session::{self, cookie, set_cookie},
    status,
};

const ATTEMPT_COOKIE: &str = "__Host-keelward-sign-in";

fn page(status: StatusCode, title: &str, body: &str) -> Response {
    let style = "font:16px/1.5 system-ui;max-width:28rem;margin:15vh auto;padding:0 1rem";
    let head = "<meta charset=utf-8><meta name=viewport content='width=device-width'><meta name=color-scheme content='light dark'>";
    (status, Html(format!("<!doctype html><html lang=en>{head}<title>Keelward</title><main style='{style}'><h1>{title}</h1>{body}</main>"))).into_response()
}

fn or_page(response: Result<Response>) -> Response {
    response.unwrap_or_else(|error| {
        page(status(&error), "Sign-in failed", &format!("<p>{}</p>", escape(&error.to_string())))
    })
}

async fn to_provider(
    shared: &Shared,
    provider: Option<Name>,
    delivery: Delivery,
    ClientAddress(client): ClientAddress,
) -> Result<Response> {
    let started = shared.api.identity.begin_sign_in(provider, delivery, Some(client)).await?;
    // Lax, because the provider sends the browser back from another site.
    Ok((set_cookie(ATTEMPT_COOKIE, &started.cookie, SameSite::Lax), Redirect::to(started.url.as_str())).into_response())
}

#[derive(Deserialize)]
pub(super) struct Begin {
    provider: Option<Name>,
    /// Left out by the console.
    redirect_uri: Option<String>,
    #[serde(default)]
    state: String,
    #[serde(default)]
    code_challenge: String,
}

pub(super) async fn begin(
    State(shared): State<Shared>,
    Extension(client): Extension<ClientAddress>,
    Query(begin): Query<Begin>,
) -> Response {
    let Begin { provider, redirect_uri, state, code_challenge } = begin;
    let delivery = redirect_uri.map_or(Delivery::Browser, |redirect_uri| Delivery::Loopback {
        redirect_uri,
        state,
        challenge: code_challenge,
    });
    or_page(to_provider(&shared, provider, delivery, client).await)
}

#[derive(Deserialize)]
pub(super) struct Callback {
    state: String,
    code: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

pub(super) async fn callback(
    State(shared): State<Shared>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
    Query(callback): Query<Callback>,
) -> Response {
    let code = callback
        .code
        .as_deref()
        .ok_or(callback.error_description.as_deref().or(callback.error.as_deref()).unwrap_or("it sent no code"));
    let finished = shared
        .api
        .identity
        .finish_sign_in(&callback.state, &cookie(&headers, ATTEMPT_COOKIE).unwrap_or_default(), code, Some(client))
        .await;
    or_page(finished.map(|finished| match finished {
        Finished::Redirect(url) => Redirect::to(url.as_str()).into_response(),
        Finished::Browser(token) => (session::remember(&token), Redirect::to("/")).into_response(),
        Finished::Device(who) => page(
            StatusCode::OK,
            "Signed in",
            &format!("<p>Your terminal is now signed in as {}.</p>", escape(who.as_str())),
        ),
    }))
}

#[derive(Deserialize)]
pub(super) struct Provider {
    provider: Option<Name>,
}

/// The code has to be typed. A link that carried it could be sent to someone else, to sign its sender in as them.
pub(super) async fn device_form() -> Response {
    let form = "<p>Type the code that <code>keelward login</code> shows in <b>your own</b> terminal. Never type one that someone sent you.</p>\
        <form method=post><label>Code <input name=user_code required autofocus autocomplete=off></label> <button>Continue</button></form>";
    page(StatusCode::OK, "Sign in a terminal", form)
}

#[derive(Deserialize)]
pub(super) struct Typed {
    user_code: String,
}

pub(super) async fn device_confirm(
    State(shared): State<Shared>,
    Extension(client): Extension<ClientAddress>,
    Query(Provider { provider }): Query<Provider>,
    Form(Typed { user_code }): Form<Typed>,
) -> Response {
    or_page(to_provider(&shared, provider, Delivery::Device { user_code }, client).await)
}

pub(super) async fn device_code(
    State(shared): State<Shared>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    Form(Provider { provider }): Form<Provider>,
) -> Result<Response, Failure> {
    Ok(Json(shared.api.identity.begin_device_sign_in(provider, Some(client)).await?).into_response())
}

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

pub(super) async fn token(
    State(shared): State<Shared>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    Form(grant): Form<Grant>,
) -> Response {
    let (identity, client) = (&shared.api.identity, Some(client));
    let session = match grant {
        Grant::Code { code, code_verifier } => identity.redeem_code(&code, &code_verifier, client).await.map(Some),
        Grant::Refresh { refresh_token } => identity.refresh(&refresh_token, client).await.map(Some),
        Grant::Device { device_code } => identity.redeem_device_code(&device_code, client).await,
        Grant::Exchange { provider, subject_token } => {
            identity.exchange(&provider, &subject_token, client).await.map(Some)
        }
    };
    match session {
        Ok(Some(session)) => Json(session).into_response(),
        Ok(None) => (StatusCode::BAD_REQUEST, Json(json!({"error": "authorization_pending"}))).into_response(),
        Err(error) => {
            let code = if matches!(error, Error::Unavailable(_) | Error::RateLimited) {
                "temporarily_unavailable"
            } else {
                "invalid_grant"
            };
            (status(&error), Json(json!({"error": code, "error_description": error.to_string()}))).into_response()
        }
    }
}
