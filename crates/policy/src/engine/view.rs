//! A request's resource as bindings see it: which places hold it, and whether a rule covers it.
//!
//! Allows and denies do not always see the same thing. A list across all namespaces is in no resource group for an
//! allow, which must cover the whole of it, but in every group of the cluster for a deny, which need only touch it.

use smallvec::smallvec;

use super::{
    hierarchy::{Places, ROOT},
    policy::Policy,
    role::Rule,
    site::{Cover, Extent, Naming, Site},
    terms::Terms,
};
use crate::{
    Item, Kubernetes, Request, Resource,
    catalogue::{ActionId, Class},
};

/// A request's resource, in the form in which bindings of one effect are tested against it.
pub(super) struct View<'a> {
    /// The places that hold the resource. A binding anywhere else cannot match.
    pub places: Places,
    /// The class of the request's action.
    class: Class,
    resource: ViewedResource<'a>,
}

enum ViewedResource<'a> {
    None,
    Kubernetes(Site<'a>),
    Platform { item: &'a Item, target: Option<&'a Item> },
}

impl View<'_> {
    /// The position of the first rule that has the action and covers the resource. One rule must do both, because parts
    /// of different rules never add up.
    pub fn first_matching_rule(&self, terms: &Terms, action: ActionId) -> Option<usize> {
        let rules = &terms.role.rules;
        rules.iter().position(|rule| rule.actions(terms.deny).contains(action) && self.is_covered_by(terms, rule))
    }

    fn is_covered_by(&self, terms: &Terms, rule: &Rule) -> bool {
        match &self.resource {
            ViewedResource::None => terms.holds_without_resource(rule),
            ViewedResource::Kubernetes(site) => terms.covers(rule, site, terms.cover()),
            ViewedResource::Platform { item, target } => terms.holds(rule, self.class, item, *target),
        }
    }
}

impl Policy {
    /// How allows see the request. `None` if the resource is not of the sort that the action acts on.
    pub(super) fn allow_view<'a>(&self, request: &Request<'a>) -> Option<View<'a>> {
        self.view(request, Cover::All)
    }

    /// Each way in which denies see the request. A deny that matches in any of them refuses it.
    pub(super) fn deny_views<'a>(&self, request: &Request<'a>) -> impl Iterator<Item = View<'a>> {
        [self.view(request, Cover::Any), self.view_inside_changed_namespace(request)].into_iter().flatten()
    }

    /// Whether denies see the resource in just the places where allows do, as they do for nearly every request. The
    /// allows' view then serves for both, which saves a search of the hierarchy.
    pub(super) fn denies_share_allow_view(&self, request: &Request) -> bool {
        let Resource::Kubernetes(resource) = request.resource else { return true };

        let is_in_one_namespace = self.catalogue[request.action].class.is_namespaced() && resource.namespace.is_some();
        let has_needed_labels = resource.namespace_labels.is_some() || !self.reads_namespace_labels();
        is_in_one_namespace && has_needed_labels
    }

    fn view<'a>(&self, request: &Request<'a>, cover: Cover) -> Option<View<'a>> {
        let class = self.catalogue[request.action].class;
        match request.resource {
            Resource::None if class == Class::NoResource => {
                Some(View { places: smallvec![ROOT], class, resource: ViewedResource::None })
            }
            // It is for the whole cluster, so a binding for one object's name does not give it.
            Resource::Kubernetes(resource) if request.action == self.catalogue.administer() => {
                Some(self.view_of_site(requested_site(&Kubernetes { name: None, ..resource }, class), class, cover))
            }
            Resource::Kubernetes(resource) if class.is_kubernetes() => {
                Some(self.view_of_site(requested_site(&resource, class), class, cover))
            }
            Resource::Platform(item) if class.platform_type() == Some(item.of) => {
                let resource = ViewedResource::Platform { item, target: request.target };
                Some(View { places: self.places_holding_item(item), class, resource })
            }
            _ => None,
        }
    }

    /// A Namespace is cluster-scoped, but for a deny, writing or deleting a named one also happens inside it. Otherwise
    /// someone who is denied everything in a namespace could still delete or relabel it.
    fn view_inside_changed_namespace<'a>(&self, request: &Request<'a>) -> Option<View<'a>> {
        let class = self.catalogue[request.action].class;
        if class != Class::NamespaceChange {
            return None;
        }
        let Resource::Kubernetes(resource) = request.resource else { return None };
        let name = resource.name?;

        let extent = Extent::Namespace(name, resource.namespace_labels);
        let site = Site { cluster: resource.cluster, extent, name: Naming::One(name) };
        Some(self.view_of_site(site, class, Cover::Any))
    }

    fn view_of_site<'a>(&self, site: Site<'a>, class: Class, cover: Cover) -> View<'a> {
        View { places: self.hierarchy.covering(&site, cover), class, resource: ViewedResource::Kubernetes(site) }
    }

    /// A RoleBinding or an AccessPolicy lies at its own `scope`. Everything else on the platform is at the root alone.
    fn places_holding_item(&self, item: &Item) -> Places {
        match &item.scope {
            Some(path) if item.of.has_path() => self.hierarchy.at_or_above(path),
            _ => smallvec![ROOT],
        }
    }
}

/// The objects that a request touches, under an action of this class.
fn requested_site<'a>(resource: &Kubernetes<'a>, class: Class) -> Site<'a> {
    let extent = if class.is_cluster_scoped() {
        Extent::ClusterScoped
    } else if let Some(namespace) = resource.namespace {
        Extent::Namespace(namespace, resource.namespace_labels)
    } else {
        Extent::AllNamespaces
    };
    let name = match resource.name {
        Some(name) => Naming::One(name),
        None => Naming::Every,
    };
    Site { cluster: resource.cluster, extent, name }
}
