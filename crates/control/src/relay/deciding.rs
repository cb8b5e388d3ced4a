//! Finding the action and the place of what is about to be relayed.

use http::Method;
use keelward_authority::{
    Cluster, Error, Permit, Result,
    actions::{Relayed, ResourceRequest, Serving},
    routing::Routed,
};
use keelward_kubernetes::request::{ApiRequest, Attributes};
use keelward_policy::{
    Kubernetes,
    rbac::Namespaces,
    syntax::{Labels, NAMESPACE_NAME_LABEL},
};

use super::session::Relay;

/// Somewhere in a cluster, with the labels that a decision there may need.
pub struct Location<'a> {
    cluster: &'a Cluster,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    labels: Option<Labels>,
}

impl Location<'_> {
    /// The same, as the engine takes it.
    pub fn place(&self) -> Kubernetes<'_> {
        Kubernetes {
            cluster: self.cluster.id(),
            namespace: self.namespace,
            namespace_labels: self.labels.as_ref(),
            name: self.name,
        }
    }
}

/// How much of what was asked for a list can cover.
pub struct Coverage {
    /// Each namespace to list in, where `None` is the whole cluster. It is empty if the caller may list nowhere.
    pub places: Vec<Option<String>>,
    /// What to tell the caller, if that is less than they asked for.
    pub warning: Option<String>,
}

impl Coverage {
    pub(crate) fn whole(namespace: Option<&str>) -> Self {
        Self { places: vec![namespace.map(Into::into)], warning: None }
    }
}

/// A namespace's labels. One that does not exist has just its name.
pub fn labels_of(namespaces: &Namespaces, name: &str) -> Labels {
    match namespaces.get(name) {
        Some(labels) => labels.clone(),
        None => Labels::from([(NAMESPACE_NAME_LABEL.into(), name.into())]),
    }
}

impl Relay {
    /// An object, a namespace or the whole cluster, as a place to decide in.
    pub async fn location<'a>(&'a self, namespace: Option<&'a str>, name: Option<&'a str>) -> Result<Location<'a>> {
        let labels = match namespace {
            Some(namespace) if self.state().policy.reads_namespace_labels() => {
                Some(labels_of(self.namespaces().await?, namespace))
            }
            _ => None,
        };
        Ok(Location { cluster: self.cluster(), namespace, name, labels })
    }

    /// Where the caller may list `plural`. That is the namespace asked for, or with `None` all at once. Failing that, it
    /// is each of the namespaces that `allows` accepts.
    pub async fn coverage(
        &self,
        plural: &str,
        namespace: Option<&str>,
        allows: impl Fn(Kubernetes) -> bool,
    ) -> Result<Coverage> {
        if allows(self.location(namespace, None).await?.place()) {
            return Ok(Coverage::whole(namespace));
        }
        let mut places = Vec::new();
        if namespace.is_none() {
            for name in self.namespaces().await?.keys() {
                if allows(self.location(Some(name), None).await?.place()) {
                    places.push(Some(name.clone()));
                }
            }
        }
        let warning = if places.is_empty() {
            format!("{plural} are left out, because you may not list them here")
        } else {
            "this is a part of the cluster: only the namespaces in which you may list them all".into()
        };
        Ok(Coverage { places, warning: Some(warning) })
    }

    /// Whether the cluster's agents give nobody the Secrets of this place.
    pub fn is_withheld(&self, place: Kubernetes) -> bool {
        place.namespace.is_some_and(|namespace| self.cluster().withholds_secrets_of(namespace))
    }

    /// Finds a request's action as the gateway would.
    pub(crate) async fn route<'a>(&'a self, attributes: &'a Attributes) -> Result<Routed<'a>> {
        let mut routed = Routed::new(self.state(), &self.cluster().name, attributes)
            .map_err(|error| self.operation().refuse_at_api(&self.cluster().name, error))?;
        if let Some(namespace) = routed.labels_needed() {
            routed.set_labels(Some(labels_of(self.namespaces().await?, namespace)));
        }
        Ok(routed)
    }

    /// Decides a request that is to be served as asked, and records it.
    pub(crate) async fn permit(&self, request: &ApiRequest) -> Result<Permit<Relayed>> {
        let routed = self.route(attributes_of(request)?).await?;
        self.permit_routed(&routed, request, Serving::Plain).await
    }

    pub(crate) async fn permit_routed(
        &self,
        routed: &Routed<'_>,
        request: &ApiRequest,
        serving: Serving,
    ) -> Result<Permit<Relayed>> {
        let decision = ResourceRequest::decide(self.operation(), routed, request, serving)?;
        Ok(decision.record().await?.relayed())
    }
}

/// Reads a request that was built from a caller's names. `query` may be empty.
pub(crate) fn request(method: Method, path: &str, query: &[(&str, &str)]) -> Result<ApiRequest> {
    if query.is_empty() {
        return ApiRequest::parse(method, path, None).map_err(Error::bad_input);
    }
    ApiRequest::parse(method, path, Some(&encode_query(query))).map_err(Error::bad_input)
}

pub(crate) fn encode_query(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

pub(crate) fn attributes_of(request: &ApiRequest) -> Result<&Attributes> {
    request.attributes().ok_or_else(|| Error::bad_input(format!("{} is no Kubernetes resource", request.path())))
}
