//! The console's sign-in: a cookie that scripts cannot read, and that other sites cannot use.

use axum::{Extension, Json, extract::State, response::IntoResponse};
use cookie::{Cookie, SameSite};
use http::{HeaderMap, HeaderName, Request, StatusCode, header};
use keelward_authority::{Ask, Error};
use keelward_gateway::bearer;
use keelward_identity::Door;
use serde::Deserialize;
use serde_json::json;

use super::{ClientAddress, Failure, Shared};

const SESSION_COOKIE: &str = "__Host-keelward";

/// Whether a browser is sending this for a page of another origin. Following a link is not that: it can change
/// nothing, and the other page cannot read the answer.
pub fn is_forged<B>(request: &Request<B>, public_url: &str) -> bool {
    let Some(origin) = request.headers().get(header::ORIGIN) else { return false };
    let host = request.uri().authority().map(|authority| authority.as_str());
    let host = host.or_else(|| request.headers().get(header::HOST)?.to_str().ok());
    let origin_host = origin.to_str().ok().and_then(|origin| Some(origin.split_once("://")?.1));
    origin != public_url && (origin_host.is_none() || origin_host != host)
}

pub(super) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().into())
}

/// An empty value removes the cookie.
pub(super) fn set_cookie(name: &str, value: &str, same_site: SameSite) -> [(HeaderName, String); 1] {
    let cookie = Cookie::build((name, value)).path("/").secure(true).http_only(true).same_site(same_site);
    let cookie = if value.is_empty() { cookie.removal() } else { cookie };
    [(header::SET_COOKIE, cookie.to_string())]
}

pub(super) fn cookie_token(headers: &HeaderMap) -> Option<String> {
    cookie(headers, SESSION_COOKIE)
}

pub(super) fn remember(token: &str) -> [(HeaderName, String); 1] {
    set_cookie(SESSION_COOKIE, token, SameSite::Strict)
}

/// What the sign-in page needs to know.
pub(super) async fn describe(
    State(Shared { api, .. }): State<Shared>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let signed_in = match cookie_token(&headers) {
        // An outage suspends a sign-in without ending it, and the page must still offer to sign out.
        Some(token) => matches!(
            api.identity.authenticate(Some(&token), Door::Api, Some(client)).await,
            Ok(_) | Err(Error::Unavailable(_))
        ),
        None => false,
    };
    let state = api.authority.last_known();
    let providers = state.records.providers().filter(|(_, spec)| spec.sign_in.is_some());
    let providers = providers
        .map(|(name, spec)| json!({"name": name, "displayName": spec.display_name.as_deref().unwrap_or(name)}));
    Json(json!({"signedIn": signed_in, "providers": Vec::from_iter(providers)}))
}

#[derive(Deserialize)]
pub(super) struct Typed {
    token: String,
}

pub(super) async fn open(
    State(Shared { api, .. }): State<Shared>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    Json(Typed { token }): Json<Typed>,
) -> Result<impl IntoResponse, Failure> {
    let caller = api.identity.authenticate(Some(token.trim()), Door::Api, Some(client)).await?;
    let operation = api.authority.operation(caller, "sign-in", Some(client));
    let permit = operation.write(&*api.authority.state()?, Ask::own("session/begin", "console")).await?;
    Ok((StatusCode::NO_CONTENT, remember(&api.identity.cookie_for(&operation, token.trim(), &permit).await?)))
}

/// Signs out the console by its cookie, or the CLI by its token. It succeeds only once that has stopped working.
pub(super) async fn close(
    State(Shared { api, .. }): State<Shared>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    let cookie = cookie_token(&headers);
    if let Some(token) = bearer(&headers).or(cookie.as_deref()) {
        api.identity.sign_out_token(token, Some(client)).await?;
    }
    Ok((StatusCode::NO_CONTENT, remember("")))
}
