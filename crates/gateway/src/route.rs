//! From a request's attributes to the way in which it may be served. Real requests, `can-i` and the recheck of an
//! open stream all come through here, so they cannot disagree.

use jiff::Timestamp;
use keelward_authority::{Ask, Cluster, Error, Result, State};
use keelward_fleet::{Link, SYSTEM_NAMESPACE};
use keelward_policy::{
    Kubernetes, Request, Resource, Verdict,
    catalogue::{ActionId, Class, RBAC_GROUP},
    rbac::NAME_PREFIX,
    syntax::{Labels, Principal},
};

use crate::attributes::Attributes;

pub(crate) const READ_METADATA: &str = "k8s/secrets/readMetadata";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    /// As asked, if the policy allows the request's own action.
    Plain,
    /// Secrets, with their values taken out.
    Redacted,
    /// Just the namespaces in which the caller has some right.
    OwnNamespaces,
}

/// A request that maps to an action, with all that its decision needs.
pub(crate) struct Routed<'a> {
    pub state: &'a State,
    pub cluster: &'a Cluster,
    pub attributes: &'a Attributes,
    action: ActionId,
    labels: Option<Labels>,
}

impl<'a> Routed<'a> {
    pub async fn new(state: &'a State, cluster: &'a Cluster, link: &Link, attributes: &'a Attributes) -> Result<Self> {
        let mut routed = Self::with_labels(state, cluster, attributes, None)?;
        if state.policy.reads_namespace_labels()
            && let Some(namespace) = routed.labelled_namespace()
        {
            routed.labels = link.labels(namespace).await;
        }
        Ok(routed)
    }

    /// For a caller who has the labels of the request's namespace already.
    pub fn with_labels(
        state: &'a State,
        cluster: &'a Cluster,
        attributes: &'a Attributes,
        labels: Option<&Labels>,
    ) -> Result<Self> {
        let Attributes { verb, group, resource, .. } = attributes;
        let action = state.policy.catalogue().for_request(group, resource, verb).ok_or_else(|| {
            let of = if group.is_empty() { String::new() } else { format!(" in {group}") };
            Error::Refused(format!(
                "no action carries {verb} {resource}{of}; an Action object can add a custom resource"
            ))
        })?;
        let mut routed = Self { state, cluster, attributes, action, labels: None };
        if routed.labelled_namespace().is_some() {
            routed.labels = labels.cloned();
        }
        Ok(routed)
    }

    /// Whether the request's action carries this other verb on the same resource.
    pub fn also_carries(&self, verb: &str) -> bool {
        let Attributes { group, resource, .. } = self.attributes;
        self.state.policy.catalogue().for_request(group, resource, verb) == Some(self.action)
    }

    pub fn class(&self) -> Class {
        self.state.policy.catalogue()[self.action].class
    }

    fn labelled_namespace(&self) -> Option<&'a str> {
        match self.class() {
            Class::NamespaceChange => self.attributes.name.as_deref(),
            Class::Namespaced => self.attributes.namespace.as_deref(),
            _ => None,
        }
    }

    /// Whether the decision had to be made without labels that it might have needed.
    pub fn lacks_labels(&self) -> bool {
        self.labels.is_none() && self.labelled_namespace().is_some() && self.state.policy.reads_namespace_labels()
    }

    fn resource(&self) -> Resource<'_> {
        Resource::Kubernetes(Kubernetes {
            cluster: self.cluster.id(),
            namespace: self.attributes.namespace.as_deref().filter(|_| self.class().is_namespaced()),
            namespace_labels: self.labels.as_ref(),
            name: self.attributes.object_name(),
        })
    }

    pub fn request<'r>(&'r self, principal: &'r Principal) -> Request<'r> {
        Request { principal, action: self.action, resource: self.resource(), target: None }
    }

    pub fn verdict(&self, principal: &Principal) -> Verdict {
        self.state.decide(&self.request(principal), Timestamp::now())
    }

    pub fn action_name(&self) -> &str {
        &self.state.policy.catalogue()[self.action].name
    }

    pub fn reveals_secrets(&self) -> bool {
        self.action_name() == "k8s/secrets/reveal"
    }

    /// What must be permitted for the request to be served that way.
    pub fn ask(&self, way: Way) -> Ask<'_> {
        match way {
            Way::Plain => Ask::on(self.action_name(), self.resource()),
            Way::Redacted => Ask::on(READ_METADATA, self.resource()),
            Way::OwnNamespaces => Ask::Own {
                action: "gateway/ownNamespaces",
                name: self.attributes.name.as_deref().unwrap_or_default(),
                cluster: &self.cluster.name,
            },
        }
    }

    /// [`Way::Plain`] unless that would be refused and another way is open.
    pub fn way(&self, principal: &Principal) -> Way {
        let (policy, now) = (&self.state.policy, Timestamp::now());
        let reads_namespaces =
            self.attributes.resource == "namespaces" && self.attributes.is_namespace() && self.attributes.is_read();
        if !(reads_namespaces || self.reveals_secrets()) || self.verdict(principal).is_allowed() {
            return Way::Plain;
        }
        if reads_namespaces {
            // A deny of one Namespace hides that one. A deny of them all leaves nothing to show.
            let all_denied = policy.denies_every_name(&self.request(principal), now);
            let is_open = !all_denied && policy.has_right_in_cluster(principal, self.cluster.id(), now);
            return if is_open { Way::OwnNamespaces } else { Way::Plain };
        }
        let metadata =
            policy.catalogue().resolve(READ_METADATA, None).map(|action| Request { action, ..self.request(principal) });
        if metadata.is_ok_and(|request| policy.decide(&request, now).is_allowed()) { Way::Redacted } else { Way::Plain }
    }

    /// The same request, about one Namespace object.
    pub fn request_on_namespace<'r>(
        &'r self,
        principal: &'r Principal,
        name: &'r str,
        labels: &'r Labels,
    ) -> Request<'r> {
        let named = Kubernetes {
            cluster: self.cluster.id(),
            namespace: None,
            namespace_labels: Some(labels),
            name: Some(name),
        };
        Request { resource: Resource::Kubernetes(named), ..self.request(principal) }
    }

    /// Whether a namespace belongs in the caller's own list.
    pub fn shows(&self, principal: &Principal, namespace: &str, labels: &Labels) -> bool {
        let (policy, now) = (&self.state.policy, Timestamp::now());
        match policy.decide(&self.request_on_namespace(principal, namespace, labels), now) {
            Verdict::Allowed(_) => true,
            Verdict::NotGranted => {
                policy.has_right_in_namespace(principal, self.cluster.id(), (namespace, labels), now)
            }
            _ => false,
        }
    }

    /// The projector would undo such a write, or lose its footing by it.
    pub fn spare_our_own(&self) -> Result<()> {
        let Attributes { verb, group, resource, namespace, name } = self.attributes;
        let (kind, name) = (resource.split('/').next().unwrap_or_default(), name.as_deref());
        let at_home = namespace.as_deref() == Some(SYSTEM_NAMESPACE) && self.class().is_namespaced();
        let is_installed = name.is_some_and(|name| {
            ["keelward-gateway", "keelward-projector", "keelward-kubeapi-oidc"]
                .iter()
                .any(|ours| name.starts_with(ours))
        });
        let is_ours = match (&**group, kind) {
            _ if self.attributes.is_read() => false,
            (RBAC_GROUP, _) if verb == "deletecollection" => {
                return Err(Error::Refused(
                    "deleting a collection of RBAC objects could take Keelward's with it; delete them by name".into(),
                ));
            }
            (RBAC_GROUP, _) => {
                let may_be_installed = at_home || self.class().is_cluster_scoped();
                name.is_some_and(|name| name.starts_with(NAME_PREFIX)) || (is_installed && may_be_installed)
            }
            ("", "namespaces") => name == Some(SYSTEM_NAMESPACE),
            ("", "secrets" | "serviceaccounts" | "configmaps") => {
                at_home && (is_installed || verb == "deletecollection")
            }
            _ => false,
        };
        if is_ours {
            Err(Error::Refused("that would change objects that Keelward manages; change the policy instead".into()))
        } else {
            Ok(())
        }
    }
}
