//! A request with its action.

use std::{collections::BTreeSet, ops::Deref};

use jiff::Timestamp;
use keelward_kubernetes::request::Attributes;
use keelward_policy::{
    Kubernetes, Request, Resource, Verdict,
    catalogue::{ActionId, Class, Permission},
    object::Key,
    routes::Seal,
    syntax::{Labels, Name, Principal},
};

use crate::{Cluster, DataAction, Result, Right, Snapshot};

/// The ways in which the gateway can serve a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServingMode {
    /// As asked, if the policy allows the request's own action.
    Plain,
    /// Secrets, with their values taken out.
    Masked,
    /// Just the namespaces in which the caller has some right.
    OwnNamespaces,
    /// As asked, by `k8s/cluster/administer`.
    Administered,
    /// A list or a watch, of which the gateway hands on only the objects that the caller may see.
    Filtered {
        /// Whether they are Secrets, with their values taken out.
        is_masked: bool,
    },
    /// A write to a Namespace as a dry run, which shows the gateway what it would come to.
    NamespaceTrial,
    /// A patch that restarts a workload, and changes nothing else.
    Restart,
}

/// The namespaces that a caller may see in a list of their own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VisibleNamespaces(BTreeSet<String>);

impl Deref for VisibleNamespaces {
    type Target = BTreeSet<String>;

    fn deref(&self) -> &BTreeSet<String> {
        &self.0
    }
}

/// A request and its action, with all that its decision needs.
pub struct Routed<'a> {
    pub(crate) state: &'a Snapshot,
    pub(crate) cluster: &'a Cluster,
    pub(crate) attributes: &'a Attributes,
    action: ActionId,
    labels: Option<Labels>,
}

impl<'a> Routed<'a> {
    /// Finds the one action that carries the request, or else takes `k8s/cluster/administer`. Give it labels next, if it
    /// has [`Routed::labels_needed`].
    pub fn new(state: &'a Snapshot, cluster: &Name, attributes: &'a Attributes) -> Result<Self> {
        let cluster = state.find_cluster(cluster)?;
        let Attributes { verb, group, resource, .. } = attributes;
        let catalogue = state.policy.catalogue();
        let action = catalogue.for_request(group, resource, verb).unwrap_or(catalogue.administer());
        Ok(Self { state, cluster, attributes, action, labels: None })
    }

    /// Whether an action carries the request. If none does, it takes `k8s/cluster/administer`.
    pub fn is_carried(&self) -> bool {
        self.action != self.state.policy.catalogue().administer()
    }

    /// Says that no action carries the request.
    pub fn not_carried(&self) -> String {
        let Attributes { verb, group, resource, .. } = self.attributes;
        format!("no action carries {}", Permission::new(group, resource, verb))
    }

    /// Adds to the reason for a refusal that no action carries the request, if that is so.
    pub(crate) fn explain(&self, reason: String) -> String {
        if self.is_carried() {
            return reason;
        }
        format!("{} (an Action object can add a custom resource), and {reason}", self.not_carried())
    }

    /// Whether an Action object defines its action.
    pub fn is_custom(&self) -> bool {
        self.state.policy.catalogue().is_custom(self.action)
    }

    /// Whether its action is for a whole API group, and so does not say if the resource is namespaced.
    pub fn is_for_whole_group(&self) -> bool {
        self.state.policy.catalogue()[self.action].is_for_whole_group()
    }

    /// Whether the principal may administer its cluster.
    pub fn may_administer(&self, principal: &Principal) -> bool {
        self.state.allows(principal, Right::Administer(self.cluster.id()))
    }

    /// The seals that hold on the principal in its cluster.
    pub fn seals_on(&self, principal: &Principal) -> Vec<Seal> {
        self.state.policy.seals_on(principal, self.cluster.id(), Timestamp::now())
    }

    /// The RecordingPolicy that has a say in it, if it is for a shell or for the kubelet's proxy and one has.
    pub fn recording_policy(&self, principal: &Principal) -> Option<&'a Key> {
        self.state.policy.recording_policy_for(&self.request(principal))
    }

    /// Why it is refused, if it could open a shell past a RecordingPolicy. A kubelet runs commands for a POST, and for a
    /// GET that switches protocols.
    pub fn evasion_of_recording(&self, principal: &Principal, is_upgrade: bool) -> Option<String> {
        if self.attributes.resource != "nodes/proxy" || (self.attributes.is_read() && !is_upgrade) {
            return None;
        }
        let policy = self.recording_policy(principal)?;
        Some(format!("{policy} has shells recorded, and the kubelet's proxy could open one unseen; use kubectl exec"))
    }

    /// The state that it is decided by.
    pub fn state(&self) -> &'a Snapshot {
        self.state
    }

    /// The cluster that it is for.
    pub fn cluster(&self) -> &'a Cluster {
        self.cluster
    }

    /// What it asks for.
    pub fn attributes(&self) -> &'a Attributes {
        self.attributes
    }

    /// The namespace whose labels the decision may depend on, while they have not been given. Without them, no
    /// selector allows and every selector denies.
    pub fn labels_needed(&self) -> Option<&'a str> {
        if self.labels.is_some() || !self.state.policy.reads_namespace_labels() {
            return None;
        }
        match self.class() {
            Class::NamespaceChange => self.attributes.name.as_deref(),
            Class::Namespaced => self.attributes.namespace.as_deref(),
            _ => None,
        }
    }

    /// Gives it the labels of the namespace that [`Routed::labels_needed`] named, or `None` if they cannot be had.
    pub fn set_labels(&mut self, labels: Option<Labels>) {
        self.labels = labels;
    }

    /// What sort of thing its action applies to.
    pub fn class(&self) -> Class {
        self.state.policy.catalogue()[self.action].class
    }

    /// Whether it reads Secrets with their values.
    pub fn reveals_secrets(&self) -> bool {
        self.state.policy.catalogue()[self.action].name == "k8s/secrets/reveal"
    }

    /// Where it acts.
    pub fn place(&self) -> Kubernetes<'_> {
        Kubernetes {
            cluster: self.cluster.id(),
            namespace: if self.class().is_namespaced() { self.attributes.namespace.as_deref() } else { None },
            namespace_labels: self.labels.as_ref(),
            name: if self.is_carried() { self.attributes.object_name() } else { None },
        }
    }

    /// What the policy must allow for it to be served as asked.
    pub fn right(&self) -> Right<'_> {
        self.right_at(self.place())
    }

    /// The same action, somewhere else.
    pub fn right_at<'p>(&self, place: Kubernetes<'p>) -> Right<'p> {
        Right::Kubernetes(self.action, place)
    }

    /// What the policy must allow for it to be served with Secrets masked.
    pub fn masked_right(&self) -> Right<'_> {
        Right::Data(DataAction::ReadSecretMetadata, self.place())
    }

    /// The question for the engine.
    pub fn request<'r>(&'r self, principal: &'r Principal) -> Request<'r> {
        Request { principal, action: self.action, resource: Resource::Kubernetes(self.place()), target: None }
    }

    /// The same question, about one Namespace object.
    pub fn request_on_namespace<'r>(
        &'r self,
        principal: &'r Principal,
        name: &'r str,
        labels: &'r Labels,
    ) -> Request<'r> {
        let place = Kubernetes {
            cluster: self.cluster.id(),
            namespace: None,
            namespace_labels: Some(labels),
            name: Some(name),
        };
        Request { resource: Resource::Kubernetes(place), ..self.request(principal) }
    }

    /// The engine's answer. Nothing is recorded.
    pub fn verdict(&self, principal: &Principal) -> Verdict {
        self.state.decide(&self.request(principal), Timestamp::now())
    }

    /// The engine's answer, in words.
    pub fn reason(&self, principal: &Principal) -> String {
        self.explain(self.state.policy.reason(&self.request(principal), self.verdict(principal)))
    }

    /// [`ServingMode::Plain`], unless that would be refused and another mode is open to the principal.
    pub fn open_mode(&self, principal: &Principal) -> ServingMode {
        if !self.is_carried() {
            return ServingMode::Administered;
        }
        let attributes = self.attributes;
        let reads_namespaces = attributes.resource == "namespaces" && attributes.is_namespace() && attributes.is_read();
        let has_other_mode = reads_namespaces || self.reveals_secrets();
        if !has_other_mode || self.verdict(principal).is_allowed() {
            return ServingMode::Plain;
        }
        if reads_namespaces && self.may_list_own_namespaces(principal) {
            return ServingMode::OwnNamespaces;
        }
        if self.reveals_secrets() && self.state.allows(principal, self.masked_right()) {
            return ServingMode::Masked;
        }
        ServingMode::Plain
    }

    /// A deny of one Namespace hides that one. A deny of them all leaves nothing to show.
    fn may_list_own_namespaces(&self, principal: &Principal) -> bool {
        let policy = &self.state.policy;
        let now = Timestamp::now();
        !policy.denies_every_name(&self.request(principal), now)
            && policy.has_right_in_cluster(principal, self.cluster.id(), now)
    }

    /// Those of these namespaces that belong in the principal's own list.
    pub fn visible_namespaces<'n>(
        &self,
        principal: &Principal,
        namespaces: impl IntoIterator<Item = (&'n String, &'n Labels)>,
    ) -> VisibleNamespaces {
        let policy = &self.state.policy;
        let now = Timestamp::now();
        let mut visible = BTreeSet::new();
        for (name, labels) in namespaces {
            let is_visible = match policy.decide(&self.request_on_namespace(principal, name, labels), now) {
                Verdict::Allowed(_) => true,
                Verdict::NotGranted => policy.has_right_in_namespace(principal, self.cluster.id(), (name, labels), now),
                _ => false,
            };
            if is_visible {
                visible.insert(name.clone());
            }
        }
        VisibleNamespaces(visible)
    }

    /// The `create` that the request may amount to, if its own action does not carry that too.
    ///
    /// A server-side apply creates an object that does not exist, and for some resources so does an update. The
    /// cluster then checks `create` too, but against the whole Role and without our denies. This matters only for
    /// hand-written Actions: in the built-in catalogue, one action carries all three verbs.
    pub fn implied_creation(&self, is_apply: bool) -> Option<Attributes> {
        let Attributes { verb, group, resource, .. } = self.attributes;
        let can_create = self.is_carried()
            && self.attributes.subresource().is_empty()
            && (verb == "update" || (verb == "patch" && is_apply));
        if !can_create || self.state.policy.catalogue().for_request(group, resource, "create") == Some(self.action) {
            return None;
        }
        Some(Attributes { verb: "create".into(), ..self.attributes.clone() })
    }
}
