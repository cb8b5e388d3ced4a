//! `kubectl auth can-i`, answered as the gateway would decide. The cluster would answer for direct sign-in.

use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use keelward_authority::{Error, Permit, Result, State};
use keelward_policy::{catalogue::Permission, rbac::is_open_to_all};
use keelward_projector::objects::rules;
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Body, Visit,
    attributes::{self, Attributes, Target},
    namespaces, reply,
    route::{Routed, Way},
    secrets,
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

impl Question {
    pub fn target(&self) -> Target {
        let Some(asked) = self.resource_attributes.clone() else {
            let url = self.non_resource_attributes.as_ref().filter(|url| url.verb == "get");
            return url
                .and_then(|url| attributes::parse(&http::Method::GET, &url.path, None).ok())
                .filter(|target| *target == Target::Discovery)
                .unwrap_or(Target::Unknown);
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
    request: Request<Incoming>,
    _: &Permit,
) -> Result<Response<Body>> {
    let body = reply::small_body(request).await?;
    let (kind, spec, status) = if resource == "selfsubjectaccessreviews" {
        let AccessReview { spec } = decode(&body)?;
        let status = match can(visit, state, &spec.target()).await {
            Ok(reason) => json!({"allowed": true, "reason": reason}),
            Err(Error::Refused(reason)) => json!({"allowed": false, "reason": reason}),
            Err(other) => return Err(other),
        };
        ("SelfSubjectAccessReview", json!(spec), status)
    } else {
        let RulesReview { spec } = decode(&body)?;
        ("SelfSubjectRulesReview", json!(spec), list_rules(visit, state, &spec.namespace).await)
    };
    let review =
        json!({"kind": kind, "apiVersion": "authorization.k8s.io/v1", "metadata": {}, "spec": spec, "status": status});
    Ok(reply::json(StatusCode::CREATED, &review))
}

/// Why the request would be served.
async fn can(visit: &Visit, state: &State, target: &Target) -> Result<String> {
    let attributes = match target {
        _ if target.is_open() => return Ok("open to whoever has a right in this cluster".into()),
        Target::Resource(attributes) => attributes,
        _ => return Err(Error::Refused("no action carries that URL".into())),
    };
    let (who, routed) =
        (visit.operation.principal()?, Routed::new(state, visit.cluster(state)?, &visit.link, attributes).await?);
    match (routed.way(who), routed.verdict(who)) {
        (Way::Redacted, verdict) => {
            Err(Error::Refused(state.policy.reason(&routed.request(who), verdict) + secrets::WHAT_WORKS))
        }
        (Way::OwnNamespaces, _) => {
            namespaces::visible(visit, &routed).await.map(|_| "only namespaces in which you have a right".into())
        }
        (Way::Plain, verdict) if verdict.is_allowed() => {
            routed.spare_our_own().map(|()| state.policy.reason(&routed.request(who), verdict))
        }
        (Way::Plain, verdict) => Err(Error::Refused(state.policy.reason(&routed.request(who), verdict))),
    }
}

async fn list_rules(visit: &Visit, state: &State, namespace: &str) -> Value {
    let mut cells = std::collections::BTreeSet::new();
    for (_, action) in state.policy.catalogue().iter() {
        let Some(Permission { group, resource, verb }) = action.carries.first().cloned() else { continue };
        let attributes =
            Attributes { verb: verb.into(), group, resource, namespace: Some(namespace.into()), name: None };
        if can(visit, state, &Target::Resource(attributes)).await.is_ok() {
            cells.extend(action.carries.iter().map(|permission| (permission.clone(), None)));
        }
    }
    json!({
        "resourceRules": rules(&cells),
        "nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": ["/api", "/api/*", "/apis", "/apis/*", "/openapi/*", "/version"]}],
        "incomplete": false,
    })
}
