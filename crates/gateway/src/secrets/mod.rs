//! Secrets for someone who may see their names and not their values.
//!
//! A client cannot tell a Secret whose values were taken out from a real one, and would print it, act on it or
//! store it back. So such a reader is served only the forms that make no claim to hold a value, and a read of whole
//! Secrets is refused.

mod list;
mod mask;

use http::{HeaderMap, HeaderValue, Response, header};
use itertools::Itertools;
use keelward_authority::Result;

use self::mask::{Event, Object, unreadable};
pub use self::mask::{is_masked_copy, mask_secret};
use crate::{
    attributes::Attributes,
    reply::{self, Body},
    upstream::Outgoing,
};

/// With this header a read of Secrets is masked, and decided as `k8s/secrets/readMetadata`, even for someone who
/// could reveal them.
pub const REDACT_HEADER: &str = "keelward-redact";

/// Added to the refusal of a read of whole Secrets, for someone who may see their names.
pub(crate) const WHAT_WORKS: &str =
    ". Names can be seen without it: `kubectl get secrets`, `kubectl describe secret NAME`, `keelward helm list`";

/// The form in which a request asks for Secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// As they are stored. The client will take what it gets for the real thing.
    Whole,
    /// A table, or metadata alone.
    Summary,
    /// For `kubectl describe`, which prints the keys and no value.
    Description,
    /// With the values masked, as [`REDACT_HEADER`] asks.
    Masked,
}

impl Form {
    pub fn asked_in(headers: &HeaderMap) -> Self {
        let command = headers.get("kubectl-command").and_then(|command| command.to_str().ok());
        if headers.contains_key(REDACT_HEADER) {
            Self::Masked
        } else if media_choices(headers).next().and_then(summary_parameters).is_some() {
            Self::Summary
        } else if command == Some("kubectl describe") {
            Self::Description
        } else {
            Self::Whole
        }
    }

    /// Makes the request ask for an answer that can be masked.
    pub fn prepare(self, outgoing: &mut Outgoing) {
        let summaries = media_choices(&outgoing.headers)
            .filter_map(summary_parameters)
            .map(|parameters| format!("application/json;{parameters}"))
            .join(",");
        outgoing.accept_only_json();
        // With no other choice left, a summary that the cluster cannot make is an error and not a whole Secret.
        if self == Self::Summary
            && let Ok(accept) = HeaderValue::try_from(summaries)
        {
            outgoing.headers.insert(header::ACCEPT, accept);
        }
    }

    /// Masks the cluster's answer. A list or a watch passes one Secret at a time, however long it is.
    pub async fn mask(self, response: Response<Body>, request: &Attributes) -> Result<Response<Body>> {
        let (mut parts, body) = response.into_parts();
        parts.headers.remove(header::CONTENT_LENGTH);
        let body = match &*request.verb {
            "watch" if parts.status.is_success() => reply::lines(body, move |line| {
                let event: Event = serde_json::from_slice(line).map_err(|_| unreadable())?;
                serde_json::to_vec(&event.masked(self)).map_err(|_| unreadable())
            }),
            "list" if parts.status.is_success() => list::masked(body, self),
            _ => {
                let object: Object = reply::parse_as_it_comes(body).await.ok_or_else(unreadable)?;
                reply::full(serde_json::to_vec(&object.masked(self)).map_err(|_| unreadable())?)
            }
        };
        Ok(Response::from_parts(parts, body))
    }
}

/// The entries of `Accept`, in the client's order.
fn media_choices(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(header::ACCEPT).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(','))
}

/// The parameters of a choice such as `application/json;as=Table;g=meta.k8s.io;v=v1`, if it asks for a summary.
fn summary_parameters(choice: &str) -> Option<&str> {
    let (_encoding, parameters) = choice.trim().split_once(';')?;
    let is_summary = parameters.split(';').any(|parameter| {
        matches!(parameter.trim(), "as=Table" | "as=PartialObjectMetadata" | "as=PartialObjectMetadataList")
    });
    is_summary.then_some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_that_expects_no_value_is_told_from_a_whole_read() {
        let table = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";
        let metadata = "application/vnd.kubernetes.protobuf; as=PartialObjectMetadataList; g=meta.k8s.io; v=v1";
        for (name, value, expected) in [
            ("accept", table, Form::Summary),
            ("accept", metadata, Form::Summary),
            ("accept", "application/json, */*", Form::Whole),
            ("accept", "application/json,application/json;as=Table;v=v1;g=meta.k8s.io", Form::Whole),
            ("accept", "application/vnd.kubernetes.protobuf;stream=watch", Form::Whole),
            ("kubectl-command", "kubectl describe", Form::Description),
            ("kubectl-command", "kubectl get", Form::Whole),
            ("kubectl-command", "kubectl edit", Form::Whole),
            (REDACT_HEADER, "true", Form::Masked),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(Form::asked_in(&headers), expected, "{name}: {value}");
        }
    }
}
