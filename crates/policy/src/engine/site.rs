//! Whether a Scope holds a resource.
//!
//! A platform request is about one item, which a Scope either holds or does not. A Kubernetes request can be about many
//! objects at once, as a list is. Those are a [`Site`], and [`Cover`] says how much of it a Scope must hold.

use crate::{
    ClusterRef, Item,
    catalogue::ResourceType,
    object::{KubernetesTarget, PlatformTarget, Target},
    syntax::{Labels, Pattern, Selector},
};

/// Some objects in one cluster: those that a request touches, or that one RBAC binding would cover.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Site<'a> {
    pub cluster: ClusterRef<'a>,
    pub extent: Extent<'a>,
    pub name: Naming<'a>,
}

/// Where in the cluster the objects of a site are.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Extent<'a> {
    /// In no namespace, as Nodes and Namespaces are.
    ClusterScoped,
    /// In every namespace at once, as for `kubectl get -A`.
    AllNamespaces,
    /// In the namespace of this name. Its labels are `None` if they could not be had.
    Namespace(&'a str, Option<&'a Labels>),
}

/// Which names the objects of a site have.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Naming<'a> {
    /// Objects of every name, as in a list.
    Every,
    /// The object of this name.
    One(&'a str),
    /// Whichever name would match, so a target's `name` is disregarded. This gives an upper bound on what a binding
    /// allows, and is never used to decide a request.
    Whichever,
}

/// How much of a site a Scope or a group must hold to count. This is how an allow is read narrowly and a deny widely.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cover {
    /// It must hold all of the site for certain, as an allow must.
    All,
    /// It is enough that it might hold some of the site, as for a deny.
    Any,
}

impl Cover {
    /// Whether a selector, if there is one, is satisfied. `labels` is `None` if they are not known, or if the site
    /// spans many namespaces: they might then match, but not for certain.
    pub fn selector(self, selector: Option<&Selector>, labels: Option<&Labels>) -> bool {
        let Some(selector) = selector else { return true };
        match labels {
            Some(labels) => selector.matches(labels),
            None => self == Self::Any,
        }
    }

    /// Whether a pattern, if there is one, is satisfied. A `value` of `None` stands for every value: any pattern
    /// matches some of them, but only `*` matches all.
    fn pattern(self, pattern: Option<&Pattern>, value: Option<&str>) -> bool {
        let Some(pattern) = pattern else { return true };
        match value {
            Some(value) => pattern.matches(value),
            None => self == Self::Any || *pattern == Pattern::Any,
        }
    }
}

/// The targets of a Scope object. It holds whatever any one of them matches.
#[derive(Debug, PartialEq)]
pub(crate) struct Scope(pub Vec<Target>);

impl Scope {
    /// Its `kubernetes` targets.
    pub fn kubernetes(&self) -> impl Iterator<Item = &KubernetesTarget> {
        self.0.iter().filter_map(Target::as_kubernetes)
    }

    /// Its targets for one platform type.
    pub fn platform(&self, wanted: ResourceType) -> impl Iterator<Item = &PlatformTarget> {
        self.0.iter().filter_map(move |target| match target {
            Target::Platform(of, target) if *of == wanted => Some(target),
            _ => None,
        })
    }

    /// Whether a single target covers the site.
    pub fn covers(&self, site: &Site, cover: Cover) -> bool {
        self.kubernetes().any(|target| target.covers(site, cover))
    }

    pub fn holds(&self, item: &Item) -> bool {
        self.platform(item.of).any(|target| target.matches(item))
    }

    /// Whether it holds every item of a type, by a target that is just `name: "*"`.
    pub fn holds_whole(&self, of: ResourceType) -> bool {
        let whole = PlatformTarget { name: Some(Pattern::Any), ..Default::default() };
        self.platform(of).any(|target| *target == whole)
    }
}

impl KubernetesTarget {
    /// Whether it says anything about namespaces. If it does, it matches no cluster-scoped object.
    pub(crate) fn is_namespaced(&self) -> bool {
        self.namespace.is_some() || self.namespace_selector.is_some()
    }

    /// Whether its `cluster` and `clusterSelector` both take in a cluster.
    pub(crate) fn is_in(&self, cluster: ClusterRef) -> bool {
        self.cluster.as_ref().is_none_or(|pattern| pattern.matches(cluster.name))
            && self.cluster_selector.as_ref().is_none_or(|selector| selector.matches(cluster.labels))
    }

    fn covers(&self, site: &Site, cover: Cover) -> bool {
        self.covers_extent(site.extent, cover) && self.covers_name(site.name, cover) && self.is_in(site.cluster)
    }

    fn covers_extent(&self, extent: Extent, cover: Cover) -> bool {
        let pattern = self.namespace.as_ref();
        let selector = self.namespace_selector.as_ref();
        match extent {
            Extent::ClusterScoped => !self.is_namespaced(),
            Extent::AllNamespaces => cover.pattern(pattern, None) && cover.selector(selector, None),
            Extent::Namespace(name, labels) => cover.pattern(pattern, Some(name)) && cover.selector(selector, labels),
        }
    }

    fn covers_name(&self, naming: Naming, cover: Cover) -> bool {
        match naming {
            Naming::Every => cover.pattern(self.name.as_ref(), None),
            Naming::One(name) => cover.pattern(self.name.as_ref(), Some(name)),
            Naming::Whichever => true,
        }
    }
}

impl PlatformTarget {
    /// Whether an item satisfies every field that the target sets. An item with no name or no namespace satisfies only
    /// the pattern `*` for that field. The item's type is not looked at.
    pub fn matches(&self, item: &Item) -> bool {
        self.name.as_ref().is_none_or(|pattern| pattern.matches_optional(item.name.as_deref()))
            && self.namespace.as_ref().is_none_or(|pattern| pattern.matches_optional(item.namespace.as_deref()))
            && (self.id.is_none() || self.id == item.id)
            && (self.agent.is_none() || self.agent == item.agent)
            && (self.types.is_empty() || item.subtype.as_ref().is_some_and(|subtype| self.types.contains(subtype)))
            && self.tag_selector.as_ref().is_none_or(|selector| selector.matches(&item.tags))
            && self.label_selector.as_ref().is_none_or(|selector| selector.matches(&item.labels))
    }
}
