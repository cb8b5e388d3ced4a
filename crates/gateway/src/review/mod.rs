//! `kubectl auth can-i`, answered as the real request would be. The cluster alone would answer for direct sign-in.

mod access;
mod rules;

use http::{Request, Response, StatusCode};
use keelward_authority::{Error, Permit, Result, State};
use keelward_policy::{catalogue::Permission, rbac::is_open_to_all};
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Body, Visit,
    attributes::{self, Attributes, Target},
    reply,
    request_body::RequestBody,
};

/// Declares the fields that we read of a Kubernetes message, for JSON and protobuf alike.
macro_rules! messages {
    ($(struct $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)+ })+) => {$(
        #[derive(Clone, Message, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        pub(crate) struct $name { $($(#[$meta])* pub $field: $type,)+ }
    )+};
}

messages! {
    struct Envelope {
        #[prost(bytes, tag = "2")] raw: Vec<u8>,
    }
    struct AccessReview {
        #[prost(message, required, tag = "2")] spec: Question,
    }
    struct Question {
        #[prost(message, tag = "1")] #[serde(skip_serializing_if = "Option::is_none")] resource_attributes: Option<OnResource>,
        #[prost(message, tag = "2")] #[serde(skip_serializing_if = "Option::is_none")] non_resource_attributes: Option<OnUrl>,
    }
    struct OnResource {
        #[prost(string, tag = "1")] namespace: String,
        #[prost(string, tag = "2")] verb: String,
        #[prost(string, tag = "3")] group: String,
        #[prost(string, tag = "4")] version: String,
        #[prost(string, tag = "5")] resource: String,
        #[prost(string, tag = "6")] subresource: String,
        #[prost(string, tag = "7")] name: String,
    }
    struct OnUrl {
        #[prost(string, tag = "1")] path: String,
        #[prost(string, tag = "2")] verb: String,
    }
    struct RulesReview {
        #[prost(message, required, tag = "2")] spec: InNamespace,
    }
    struct InNamespace {
        #[prost(string, tag = "1")] namespace: String,
    }
}

impl OnUrl {
    /// The verb of a question about a URL is an HTTP method.
    fn target(&self) -> Option<Target> {
        let method = self.verb.to_uppercase().parse().ok()?;
        let uri: http::Uri = self.path.parse().ok()?;
        attributes::parse(&method, uri.path(), uri.query()).ok()
    }
}

impl Question {
    pub fn target(&self) -> Target {
        let Some(asked) = self.resource_attributes.clone() else {
            return self.non_resource_attributes.as_ref().and_then(OnUrl::target).unwrap_or(Target::Unknown);
        };
        let given = |text: String| (!text.is_empty()).then_some(text);
        let resource = if asked.subresource.is_empty() {
            asked.resource
        } else {
            format!("{}/{}", asked.resource, asked.subresource)
        };
        Target::Resource(Attributes {
            verb: asked.verb.into(),
            group: asked.group,
            resource,
            namespace: given(asked.namespace),
            name: given(asked.name),
        })
    }
}

impl Target {
    /// Whether the policy has no say in it.
    pub fn is_open(&self) -> bool {
        match self {
            Self::Resource(at) => is_open_to_all(&Permission::new(&at.group, &at.resource, &at.verb)),
            other => *other == Self::Discovery,
        }
    }
}

fn decode<T: Message + Default + serde::de::DeserializeOwned>(body: &[u8]) -> Result<T> {
    let decoded = match body.strip_prefix(b"k8s\0") {
        Some(protobuf) => Envelope::decode(protobuf).and_then(|envelope| T::decode(&*envelope.raw)).ok(),
        None => serde_saphyr::from_slice(body).ok(),
    };
    decoded.ok_or_else(|| Error::bad_input("the review cannot be read"))
}

pub(crate) async fn answer(
    visit: &Visit,
    state: &State,
    resource: &str,
    request: Request<RequestBody>,
    permit: &Permit,
) -> Result<Response<Body>> {
    let body = reply::small_body(request).await?;
    let (kind, spec, status) = if resource == "selfsubjectaccessreviews" {
        let AccessReview { spec } = decode(&body)?;
        ("SelfSubjectAccessReview", json!(spec), access::status(visit, state, spec.target(), permit).await?)
    } else {
        let RulesReview { spec } = decode(&body)?;
        ("SelfSubjectRulesReview", json!(spec), rules::status(visit, state, &spec.namespace, permit).await?)
    };
    let review =
        json!({"kind": kind, "apiVersion": "authorization.k8s.io/v1", "metadata": {}, "spec": spec, "status": status});
    Ok(reply::json(StatusCode::CREATED, &review))
}
