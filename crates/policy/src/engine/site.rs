//! Whether a Scope holds a resource.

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

#[derive(Debug, Clone, Copy)]
pub(crate) enum Extent<'a> {
    ClusterScoped,
    AllNamespaces,
    Namespace(&'a str, Option<&'a Labels>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Naming<'a> {
    /// Objects of every name, as in a list.
    Every,
    One(&'a str),
    /// Whichever name would match: for upper bounds.
    Whichever,
}

/// How much of a site a set must hold to count. An allow must hold all of it; a deny need only touch it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cover {
    All,
    Any,
}

impl Cover {
    pub fn selector(self, selector: Option<&Selector>, labels: Option<&Labels>) -> bool {
        selector.is_none_or(|selector| labels.map_or(self == Self::Any, |labels| selector.matches(labels)))
    }

    fn pattern(self, pattern: Option<&Pattern>, value: Option<&str>) -> bool {
        (value.is_none() && self == Self::Any) || pattern.is_none_or(|pattern| pattern.matches_optional(value))
    }
}

#[derive(Debug)]
pub(crate) struct Scope(pub Vec<Target>);

impl Scope {
    pub fn kubernetes(&self) -> impl Iterator<Item = &KubernetesTarget> {
        self.0.iter().filter_map(|target| match target {
            Target::Kubernetes(target) => Some(target),
            Target::Platform(..) => None,
        })
    }

    pub fn platform(&self, wanted: ResourceType) -> impl Iterator<Item = &PlatformTarget> {
        self.0.iter().filter_map(move |target| match target {
            Target::Platform(of, target) if *of == wanted => Some(target),
            _ => None,
        })
    }

    pub fn covers(&self, site: &Site, cover: Cover) -> bool {
        self.kubernetes().any(|target| target.covers(site, cover))
    }

    pub fn holds(&self, item: &Item) -> bool {
        self.platform(item.of).any(|target| target.matches(item))
    }

    pub fn holds_whole(&self, of: ResourceType) -> bool {
        let whole = PlatformTarget { name: Some(Pattern::Any), ..Default::default() };
        self.platform(of).any(|target| *target == whole)
    }
}

impl KubernetesTarget {
    pub(crate) fn is_namespaced(&self) -> bool {
        self.namespace.is_some() || self.namespace_selector.is_some()
    }

    pub(crate) fn is_in(&self, cluster: ClusterRef) -> bool {
        self.cluster.as_ref().is_none_or(|pattern| pattern.matches(cluster.name))
            && self.cluster_selector.as_ref().is_none_or(|selector| selector.matches(cluster.labels))
    }

    fn covers(&self, site: &Site, cover: Cover) -> bool {
        let in_namespace = |name, labels| {
            cover.pattern(self.namespace.as_ref(), name) && cover.selector(self.namespace_selector.as_ref(), labels)
        };
        let by_extent = match site.extent {
            Extent::ClusterScoped => !self.is_namespaced(),
            Extent::AllNamespaces => in_namespace(None, None),
            Extent::Namespace(name, labels) => in_namespace(Some(name), labels),
        };
        let by_name = match site.name {
            Naming::Every => cover.pattern(self.name.as_ref(), None),
            Naming::One(name) => cover.pattern(self.name.as_ref(), Some(name)),
            Naming::Whichever => true,
        };
        by_extent && by_name && self.is_in(site.cluster)
    }
}

impl PlatformTarget {
    pub fn matches(&self, item: &Item) -> bool {
        Cover::All.pattern(self.name.as_ref(), item.name.as_deref())
            && Cover::All.pattern(self.namespace.as_ref(), item.namespace.as_deref())
            && (self.id.is_none() || self.id == item.id)
            && (self.agent.is_none() || self.agent == item.agent)
            && (self.types.is_empty() || item.subtype.as_ref().is_some_and(|subtype| self.types.contains(subtype)))
            && Cover::All.selector(self.tag_selector.as_ref(), Some(&item.tags))
            && Cover::All.selector(self.label_selector.as_ref(), Some(&item.labels))
    }
}
