//! The requests that make up a portion, and sending each.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use http::{HeaderMap, Method, Response, StatusCode};
use itertools::Itertools;
use keelward_authority::{
    Error, Result, Sequel, Snapshot,
    actions::{ResourceRequest, Serving},
    routing::{Portion, Routed, Shown},
};
use keelward_fleet::{Body, Payload};
use keelward_kubernetes::{
    masking::Form,
    request::{ApiRequest, Attributes, only_value, values, with_parameter, without_parameters},
};
use keelward_policy::Names;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{accept, cluster_request::ClusterRequest, namespaces, reply, second_check, secrets};

/// How many of one client's parts are asked for at a time.
pub(super) const MOST_IN_FLIGHT: usize = 32;
/// A field selector leaves out at most this many namespaces, so that the URL stays short.
const MOST_LEFT_OUT: usize = 200;
/// The parameters that are set for each part, and never taken from the client as they are.
const PAGING: [&str; 4] = ["limit", "continue", "resourceVersion", "resourceVersionMatch"];

/// The portion with which to answer a request that spans namespaces. With none, it is allowed or refused as a whole.
pub(crate) async fn portion(
    request: &ClusterRequest,
    routed: &Routed<'_>,
    query: Option<&str>,
    form: Form,
) -> Result<Option<Portion>> {
    let who = request.operation.principal()?;
    // `kubectl drain` would take some of a node's pods for all of them, and report an empty node.
    let is_for_node = values(query.unwrap_or_default(), "fieldSelector").any(|selector| selector.contains("nodeName"));
    if is_for_node || !request.operation.is_by_person() || routed.is_wholly_allowed(who, form) {
        return Ok(None);
    }
    let view = namespaces::all(&request.link).await.map_err(|error| request.refuse(error))?;
    let Some(portion) = routed.portion(who, form, &view.labels) else { return Ok(None) };

    let Attributes { group, resource, .. } = routed.attributes();
    if routed.is_for_whole_group() && !request.link.defines_as_namespaced(group, resource).await? {
        return Ok(None);
    }
    Ok(Some(portion))
}

/// The request for one of a portion's namespaces.
pub(crate) fn first_part(attributes: &Attributes, portion: &Portion) -> Option<Attributes> {
    let namespace = portion.namespaces.keys().next()?;
    Some(Attributes { namespace: Some(namespace.clone()), ..attributes.clone() })
}

/// One request to the cluster.
#[derive(Debug, Clone)]
pub(super) struct Part {
    reach: Reach,
    shown: Shown,
}

#[derive(Debug, Clone)]
enum Reach {
    One(String),
    /// All namespaces but `left_out`. One that has appeared since is in neither set, and is not shown.
    AllBut {
        left_out: Vec<String>,
        shown: Arc<BTreeSet<String>>,
    },
}

/// As much of an object as says whether it may be seen.
#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    name: String,
    namespace: String,
}

#[derive(Deserialize)]
struct Row {
    object: Named,
}

impl Part {
    /// Whether the cluster may answer it with more than the caller may see.
    pub fn is_filtered(&self) -> bool {
        self.has_hidden_names() || matches!(self.reach, Reach::AllBut { .. })
    }

    /// Whether some names are hidden in its namespace.
    pub fn has_hidden_names(&self) -> bool {
        self.shown.names != Names::ALL
    }

    /// Whether the caller may see an object of its answer, or a row of a Table. It fails for one that has no name.
    pub fn shows(&self, item: &RawValue, is_row: bool) -> Result<bool> {
        if !self.is_filtered() {
            return Ok(true);
        }
        let named = if is_row {
            serde_json::from_str(item.get()).map(|row: Row| row.object)
        } else {
            serde_json::from_str(item.get())
        };
        let Name { name, namespace } = named.map_err(|_| unreadable())?.metadata;
        let is_reached = match &self.reach {
            Reach::One(only) => *only == namespace,
            Reach::AllBut { shown, .. } => shown.contains(&namespace),
        };
        Ok(is_reached && self.shown.names.contains(&name))
    }
}

/// The error for an answer that cannot be filtered. It does not quote the answer.
pub(super) fn unreadable() -> Error {
    Error::Unavailable("the cluster's answer for one of your namespaces cannot be read".into())
}

/// A client's request, cut into parts.
pub(super) struct Parts<'a> {
    pub all: Vec<Part>,
    /// Tells this portion from any other. It is the same on every replica.
    pub digest: String,
    request: &'a ClusterRequest,
    state: &'a Snapshot,
    api_request: &'a ApiRequest,
    headers: HeaderMap,
    /// The client's query, without its paging.
    query: String,
}

impl<'a> Parts<'a> {
    pub fn new(
        request: &'a ClusterRequest,
        state: &'a Snapshot,
        api_request: &'a ApiRequest,
        portion: &Portion,
        client_headers: &HeaderMap,
    ) -> Result<Self> {
        let mut headers = client_headers.clone();
        if portion.namespaces.values().any(|shown| shown.is_masked) {
            secrets::ask_for_maskable_answer(&mut headers, secrets::form_asked_in(client_headers));
        } else {
            accept::only_json(&mut headers);
        }

        let view = request.link.namespaces().ok_or_else(|| namespaces::unavailable(&request.link))?;
        let all = cut(portion, view.labels.keys());
        let mut query = without_parameters(api_request.query().unwrap_or_default(), &PAGING);
        query = with_parameter(&query, "pretty", "false");
        // A row can be filtered only if it says which object it is.
        if all.iter().any(Part::is_filtered) && values(&query, "includeObject").any(|policy| policy == "None") {
            query = with_parameter(&query, "includeObject", "Metadata");
        }

        // The cursor of a page counts parts, so the digest is of them too.
        let mut hasher = DefaultHasher::new();
        (portion, all.len()).hash(&mut hasher);
        Ok(Self { all, digest: format!("{:016x}", hasher.finish()), request, state, api_request, headers, query })
    }

    /// One of the client's parameters, unless it is empty.
    pub fn parameter(&self, key: &str) -> Result<Option<String>> {
        let value = only_value(self.api_request.query().unwrap_or_default(), key).map_err(Error::bad_input)?;
        Ok(value.map(String::from).filter(|value| !value.is_empty()))
    }

    /// Decides, records and sends one part, with these parameters for its paging.
    pub async fn send(&self, part: &Part, paging: &[(&str, String)]) -> Result<(Response<Body>, Sequel)> {
        let request = self.request;
        let api_request = self.request_for(part, paging)?;
        let attributes = api_request.attributes().ok_or_else(|| Error::internal("a part of no resource"))?;
        let routed = request.route_or_refuse(self.state, attributes).await?;
        let is_masked = part.shown.is_masked;
        let serving = match (part.is_filtered(), is_masked) {
            (true, _) => Serving::Filtered { is_masked },
            (false, true) => Serving::Masked,
            (false, false) => Serving::Plain,
        };

        let decision = ResourceRequest::decide(&request.operation, &routed, &api_request, serving)?;
        let record = decision.sequel();
        let permit = decision.record().await?;
        if request.may_be_ahead_of_projector(attributes, &permit, None) {
            request.wait_for_projector(attributes, &permit, None).await?;
        }
        let mut response =
            request.link.forward(&permit, None, Payload::new(&self.headers, Body::default(), false)).await?;
        if response.status() == StatusCode::FORBIDDEN {
            reply::warn(&mut response, &second_check::rbac_disagrees(request.link.name()));
        }
        Ok((response, record))
    }

    fn request_for(&self, part: &Part, paging: &[(&str, String)]) -> Result<ApiRequest> {
        let mut query = self.query.clone();
        for (key, value) in paging {
            query = with_parameter(&query, key, value);
        }
        let whole = self.api_request.attributes().ok_or_else(|| Error::internal("a portion of no resource"))?;
        let mut expected = whole.clone();
        let mut path = self.api_request.path().trim_end_matches('/').to_owned();
        match &part.reach {
            Reach::One(namespace) => {
                let (root, plural) = path.rsplit_once('/').unwrap_or_default();
                path = format!("{root}/namespaces/{namespace}/{plural}");
                expected.namespace = Some(namespace.clone());
            }
            Reach::AllBut { left_out, .. } => {
                let ours = left_out.iter().map(|namespace| format!("metadata.namespace!={namespace}"));
                let selector = ours.chain(self.parameter("fieldSelector")?).join(",");
                query = with_parameter(&query, "fieldSelector", &selector);
            }
        }
        let api_request = ApiRequest::parse(Method::GET, &path, Some(&query)).map_err(Error::bad_input)?;
        if api_request.attributes() != Some(&expected) {
            return Err(Error::bad_input("that form of path cannot be served for only some namespaces"));
        }
        Ok(api_request)
    }
}

/// Cuts a portion into one part for each namespace or, where that takes fewer, one for all but a few.
fn cut<'a>(portion: &Portion, existing: impl Iterator<Item = &'a String>) -> Vec<Part> {
    let is_ordinary =
        |name: &String| portion.everywhere.is_some() && portion.namespaces.get(name) == portion.everywhere.as_ref();
    let mut ordinary: BTreeSet<String> = portion.namespaces.keys().filter(|name| is_ordinary(name)).cloned().collect();
    let left_out: Vec<String> = existing.filter(|name| !is_ordinary(name)).cloned().collect();

    let mut parts = Vec::new();
    match &portion.everywhere {
        Some(shown) if ordinary.len() > 1 && left_out.len() <= MOST_LEFT_OUT => {
            let reach = Reach::AllBut { left_out, shown: Arc::new(ordinary.clone()) };
            parts.push(Part { reach, shown: shown.clone() });
        }
        _ => ordinary.clear(),
    }
    for (name, shown) in &portion.namespaces {
        if !ordinary.contains(name) {
            parts.push(Part { reach: Reach::One(name.clone()), shown: shown.clone() });
        }
    }
    parts
}
