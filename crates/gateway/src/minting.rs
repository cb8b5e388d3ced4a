//! Making a ServiceAccount's token under a right that will end. The token must end no later.
//!
//! The request may be in any encoding, so the gateway goes by the cluster's answer. A token that would last too long is
//! shown to nobody, and a shorter one is asked for.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, Request, Response};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::authentication::v1::TokenRequest;
use keelward_authority::{
    Error, Permit, Result,
    actions::{ImpliedCreation, ResourceRequest},
};
use keelward_fleet::{Body, Link, Payload, full_body};
use keelward_kubernetes::request::Attributes;
use serde::Deserialize;

use crate::{accept, bodies, reply, request_body::RequestBody};

/// Kubernetes makes no token that is shorter.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_mins(10);
/// An API server still takes a token for this long after it has expired.
const LEEWAY: Duration = Duration::from_secs(60);
/// Allows for the time that the second request takes.
const MARGIN: Duration = Duration::from_secs(5);
/// An API server makes a pod's token of just this life last a year, and does not say so in its answer.
const EXTENDED_LIFE: SignedDuration = SignedDuration::from_secs(3607);
const TOKEN_SECRET_TYPE: &str = "kubernetes.io/service-account-token";

/// When the token in an answer expires.
#[derive(Clone, Copy)]
pub(crate) struct TokenEnd(pub Timestamp);

#[derive(Deserialize)]
struct Claims {
    iat: i64,
    exp: i64,
}

#[derive(Deserialize)]
struct Secret {
    #[serde(rename = "type")]
    of: String,
}

/// When the caller's right ends, if it does and the request could make a token.
pub(crate) fn deadline(permit: &ResourceRequest, attributes: &Attributes) -> Option<Timestamp> {
    let end = permit.duties.as_ref()?.right_ends_at?;
    // A Secret that loses its token is given a new one, of whichever ServiceAccount it then names.
    let may_mint = attributes.group.is_empty() && matches!(&*attributes.resource, "serviceaccounts/token" | "secrets");
    if attributes.creates_or_changes() && may_mint { Some(end) } else { None }
}

/// Sends a request that has a [`deadline`].
pub(crate) async fn send(
    link: &Link,
    permit: &Permit<ResourceRequest>,
    creation: Option<&Permit<ImpliedCreation>>,
    request: Request<RequestBody>,
    end: Timestamp,
) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.read_object().await?;
    let mut as_json = head.headers.clone();
    accept::whole_object(&mut as_json);
    let payload = |headers: &HeaderMap| Payload::new(headers, full_body(body.clone()), false);

    if permit.request.attributes().is_some_and(|attributes| attributes.resource == "secrets") {
        let trial = link.rehearse(permit, creation, payload(&as_json)).await?;
        if !trial.status().is_success() {
            return Ok(trial);
        }
        let secret: Option<Secret> = bodies::parse_json(trial.into_body()).await;
        if secret.is_none_or(|secret| secret.of == TOKEN_SECRET_TYPE) {
            let why = match permit.operation().principal()?.limit() {
                Some(limit) => format!("this token is narrowed to {limit}, so it cannot make a ServiceAccount's token"),
                None => format!(
                    "the token in such a Secret never expires, and your right to write it ends at {end:.0}; use `kubectl create token`"
                ),
            };
            return Err(permit.refuse_after_all(why));
        }
        return link.forward(permit, creation, payload(&head.headers)).await;
    }

    let mut asked = match Minted::read(link.forward(permit, None, payload(&as_json)).await?).await? {
        Minted::Token { response, ends_at, .. } if ends_at <= end - LEEWAY => return Ok(response),
        Minted::Token { request, .. } => request,
        Minted::Nothing(response) => return Ok(response),
    };
    let life = shortened(asked.spec.expiration_seconds, Timestamp::now().duration_until(end - LEEWAY - MARGIN));
    if life >= SHORTEST_LIFE {
        asked.spec.expiration_seconds = Some(life.as_secs());
        let again =
            serde_json::to_vec(&TokenRequest { spec: asked.spec, ..Default::default() }).map_err(Error::internal)?;
        match Minted::read(link.forward(permit, None, payload(&as_json).with_body("application/json", again)).await?)
            .await?
        {
            Minted::Token { mut response, ends_at, .. } if ends_at <= end - LEEWAY => {
                reply::warn(
                    &mut response,
                    &format!("the token expires at {ends_at:.0}, because your right to make it ends"),
                );
                return Ok(response);
            }
            Minted::Token { .. } => {}
            Minted::Nothing(response) => return Ok(response),
        }
    }
    Err(permit.refuse_after_all(format!(
        "your right to make that token ends at {end:.0}, and the cluster makes none that expires by then. The shortest \
         works for eleven minutes, so it takes a longer grant"
    )))
}

fn shortened(asked_seconds: Option<i64>, left: SignedDuration) -> SignedDuration {
    let life = SignedDuration::from_secs(left.as_secs().min(asked_seconds.unwrap_or(i64::MAX)));
    if life == EXTENDED_LIFE { life - SignedDuration::from_secs(1) } else { life }
}

/// The cluster's answer to a request for a token.
enum Minted {
    Token { response: Response<Body>, request: Box<TokenRequest>, ends_at: Timestamp },
    Nothing(Response<Body>),
}

impl Minted {
    /// The token's life is read from the token, and counted from now by our clock, which is the one that ends the right.
    async fn read(response: Response<Body>) -> Result<Self> {
        if !response.status().is_success() {
            return Ok(Self::Nothing(response));
        }
        let (head, body) = response.into_parts();
        let body = bodies::collect(body, bodies::LARGEST_OBJECT).await?;
        let unreadable = || Error::Unavailable("the cluster's token does not say when it expires".into());
        let request: Box<TokenRequest> = serde_json::from_slice(&body).map_err(|_| unreadable())?;
        let life = request.status.as_ref().and_then(|status| life_of(&status.token)).ok_or_else(unreadable)?;
        let ends_at = Timestamp::now().checked_add(life).unwrap_or(Timestamp::MAX);

        let mut response = Response::from_parts(head, full_body(body));
        response.extensions_mut().insert(TokenEnd(ends_at));
        Ok(Self::Token { response, request, ends_at })
    }
}

fn life_of(token: &str) -> Option<SignedDuration> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let Claims { iat, exp } = serde_json::from_slice(&claims).ok()?;
    Some(SignedDuration::from_secs(exp.checked_sub(iat)?))
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_shortened_life_is_never_the_one_that_kubernetes_extends() {
        let cases = [(Some(86_400), 900, 900), (None, 900, 900), (Some(3607), 7200, 3606), (Some(86_400), 3607, 3606)];
        check_each(cases, |(asked, left, expected)| {
            assert_eq!(shortened(asked, SignedDuration::from_secs(left)).as_secs(), expected);
        });
    }
}
