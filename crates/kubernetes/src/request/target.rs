//! What a request can ask for.

use std::borrow::Cow;

use keelward_policy::{
    catalogue::{Permission, RBAC_GROUP},
    rbac::is_open_to_all,
};

/// Why a request cannot be judged, in words for the caller.
pub type Ambiguity = &'static str;

/// What a request is for.
#[derive(Debug, PartialEq, Eq)]
pub enum Target {
    /// What Kubernetes shows everyone who is signed in: API groups, OpenAPI, the version and overall health.
    Discovery,
    /// An object, a part of one, or a collection of them.
    Resource(Attributes),
    /// Some other URL, such as `/metrics`.
    Unknown,
}

impl Target {
    /// Whether Kubernetes opens it to everyone who is signed in, so that the policy has no say in it.
    pub fn is_open(&self) -> bool {
        match self {
            Self::Discovery => true,
            Self::Resource(Attributes { group, resource, verb, .. }) => {
                is_open_to_all(&Permission::new(group, resource, verb))
            }
            Self::Unknown => false,
        }
    }
}

/// The parts of a request that RBAC looks at.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Attributes {
    /// The RBAC verb, such as `list`. It is not the HTTP method.
    pub verb: Cow<'static, str>,
    /// The API group, such as `apps`. The core group is the empty string.
    pub group: String,
    /// The resource's plural name, with the subresource if there is one: `pods` or `pods/exec`.
    pub resource: String,
    /// The namespace in the path. For a request about one Namespace object, it is that object's name.
    pub namespace: Option<String>,
    /// The name in the path, or the one name that a list or watch selects. See also [`Attributes::object_name`].
    pub name: Option<String>,
}

impl Attributes {
    /// The subresource, such as `exec`, or the empty string if there is none.
    pub fn subresource(&self) -> &str {
        match self.resource.split_once('/') {
            Some((_, subresource)) => subresource,
            None => "",
        }
    }

    /// Whether the verb is one that reads. A shell can be opened with `get`, so see also
    /// [`Attributes::is_interactive`].
    pub fn is_read(&self) -> bool {
        matches!(&*self.verb, "get" | "list" | "watch")
    }

    /// Whether the request creates or changes an object, as opposed to reading or deleting it.
    pub fn creates_or_changes(&self) -> bool {
        matches!(&*self.verb, "create" | "update" | "patch")
    }

    /// Whether the request creates or changes a role or a binding, and so must pass Kubernetes' escalation check.
    pub fn writes_rbac(&self) -> bool {
        self.group == RBAC_GROUP && self.creates_or_changes()
    }

    /// Whether the request reaches into a running container or node, whatever its verb.
    pub fn is_interactive(&self) -> bool {
        matches!(self.subresource(), "exec" | "attach" | "portforward" | "proxy")
    }

    /// Whether the answer can go on for as long as the client likes.
    pub fn may_stream(&self) -> bool {
        self.verb == "watch" || !matches!(self.subresource(), "" | "status" | "scale")
    }

    /// Whether the request is about Namespace objects themselves, or a subresource of one.
    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.resource.split('/').next() == Some("namespaces")
    }

    /// The object's own name. A proxy's target is written `[scheme:]name[:port]`, and a deny by name must see
    /// through that.
    pub fn object_name(&self) -> Option<&str> {
        let written = self.name.as_deref()?;
        if self.subresource() != "proxy" {
            return Some(written);
        }
        let parts: Vec<&str> = written.splitn(3, ':').collect();
        match parts[..] {
            [name, _port] => Some(name),
            [_scheme, name, _port] => Some(name),
            _ => Some(written),
        }
    }
}
