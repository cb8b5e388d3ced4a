//! `/scim/v2`. The token says which provider is calling.

use std::{net::IpAddr, time::Duration};

use axum::{
    Extension,
    body::{Body, to_bytes},
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use http::{HeaderValue, Request, StatusCode, header};
use keelward_authority::{CallerVerifier, Operation, TokenAudience, bearer_token};
use keelward_control::scim::{self, Answer, Failure};
use serde_json::Value;
use tokio::time::timeout;
use tracing::Instrument;

use super::{
    failure::{retry_after, status_of},
    state::{ClientAddress, RouterState},
};

/// Enough to name tens of thousands of members at once.
const LARGEST_BODY: usize = 4 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn serve(
    State(state): State<RouterState>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    Path(path): Path<String>,
    request: Request<Body>,
) -> Response {
    match answer(state, client, path, request).await {
        Ok((status, None)) => status.into_response(),
        Ok((status, Some(resource))) => {
            let mut response = (status, scim_json(&resource)).into_response();
            if status == StatusCode::CREATED
                && let Some(Ok(location)) = resource["meta"]["location"].as_str().map(HeaderValue::from_str)
            {
                response.headers_mut().insert(header::LOCATION, location);
            }
            response
        }
        Err(Failure::Scim(error)) => {
            let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_REQUEST);
            (status, scim_json(&error.to_resource())).into_response()
        }
        Err(Failure::Other(error)) => {
            let body = keelward_scim::Error::new(error.http_status(), error.to_string()).to_resource();
            (status_of(&error), retry_after(&error), scim_json(&body)).into_response()
        }
    }
}

async fn answer(state: RouterState, client: IpAddr, path: String, request: Request<Body>) -> Result<Answer, Failure> {
    let (head, body) = request.into_parts();
    let caller =
        state.identity().clone().authenticate(bearer_token(&head.headers), TokenAudience::Scim, Some(client)).await?;
    let Ok(Ok(body)) = timeout(BODY_TIMEOUT, to_bytes(body, LARGEST_BODY)).await else {
        return Err(keelward_scim::Error::new(413, "the body is over 4 MiB, or did not arrive").into());
    };

    let control = state.control;
    let operation = Operation::new(control.authority(), caller, format!("SCIM {} /{path}", head.method), Some(client));
    let span = operation.span();
    // A change runs to its end, even if the provider hangs up.
    let answering = control.jobs().clone().spawn(
        async move {
            let path: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
            let parameters: Vec<_> =
                form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
            let request = scim::Request { method: &head.method, path: &path, parameters: &parameters, body: &body };
            scim::answer(&control, &operation, request).await
        }
        .instrument(span),
    );
    answering.await.map_err(keelward_authority::Error::internal)?
}

fn scim_json(body: &Value) -> impl IntoResponse + use<> {
    ([(header::CONTENT_TYPE, "application/scim+json")], body.to_string())
}
