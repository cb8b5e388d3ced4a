//! The decision: allowed if some allowing binding matches and no denying binding does.

use jiff::Timestamp;
use smallvec::smallvec;

use super::{
    Binding, Policy,
    directory::{Actor, SubjectId},
    hierarchy::{Places, ROOT},
    role::Rule,
    site::{Cover, Extent, Naming, Site},
    terms::Terms,
};
use crate::{
    Item, Kubernetes, Request, Resource,
    catalogue::{ActionId, Class},
    syntax::Principal,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allowed(Match),
    Denied(Match),
    /// No allowing binding matches.
    NotGranted,
    Locked,
    /// The playbook action is allowed, but `read` on its target is not.
    TargetUnreadable,
}

impl Verdict {
    pub fn is_allowed(self) -> bool {
        matches!(self, Self::Allowed(_))
    }

    pub fn deciding(self) -> Option<Match> {
        match self {
            Self::Allowed(found) | Self::Denied(found) => Some(found),
            _ => None,
        }
    }
}

/// A rule of a binding that matches, and the subject through which it does. It means something only to the
/// policy that gave it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Match {
    pub(crate) binding: u32,
    pub(crate) rule: u32,
    pub(crate) subject: SubjectId,
}

/// A request's resource, in the form in which bindings of one effect are tested against it.
pub(crate) struct View<'a> {
    pub places: Places,
    class: Class,
    seen: Seen<'a>,
}

enum Seen<'a> {
    Nothing,
    Site(Site<'a>),
    Item(&'a Item, Option<&'a Item>),
}

impl View<'_> {
    pub fn is_in(&self, terms: &Terms, rule: &Rule) -> bool {
        match &self.seen {
            Seen::Nothing => terms.holds_without_resource(rule),
            Seen::Site(site) => terms.covers(rule, site, terms.cover()),
            Seen::Item(item, target) => terms.holds(rule, self.class, item, *target),
        }
    }

    /// The first rule that has the action here.
    pub fn rule_with(&self, terms: &Terms, action: ActionId) -> Option<usize> {
        terms.role.rules.iter().position(|rule| rule.actions(terms.deny).contains(action) && self.is_in(terms, rule))
    }
}

impl<'a> Kubernetes<'a> {
    fn site(&self, class: Class) -> Site<'a> {
        let extent = match self.namespace {
            _ if class.is_cluster_scoped() => Extent::ClusterScoped,
            Some(namespace) => Extent::Namespace(namespace, self.namespace_labels),
            None => Extent::AllNamespaces,
        };
        Site { cluster: self.cluster, extent, name: self.name.map_or(Naming::Every, Naming::One) }
    }
}

impl Policy {
    /// Takes no lock, and allocates nothing for a principal whom the policy knows.
    pub fn decide(&self, request: &Request, now: Timestamp) -> Verdict {
        self.decide_for(&self.directory.actor(request.principal), request, now)
    }

    /// Every allow that matches, whatever the denies say.
    pub fn matching_allows(&self, request: &Request, now: Timestamp) -> Vec<Match> {
        self.matching_allows_for(&self.directory.actor(request.principal), request, now)
    }

    pub(crate) fn matching_allows_for(&self, actor: &Actor, request: &Request, now: Timestamp) -> Vec<Match> {
        let mut all = Vec::new();
        if let Some(view) = self.view(request, Cover::All) {
            self.each_match(&view, false, actor, request.action, now, |found| all.push(found));
        }
        all
    }

    pub fn binding(&self, found: Match) -> &Binding {
        &self.bindings[found.binding as usize]
    }

    /// Whether the principal holds the built-in `admin` at `/` with no constraint.
    pub fn is_admin(&self, principal: &Principal, now: Timestamp) -> bool {
        self.acts_as_admin(&self.directory.actor(principal), now)
    }

    fn acts_as_admin(&self, actor: &Actor, now: Timestamp) -> bool {
        let mut found = false;
        self.each_binding(&[ROOT], false, actor, now, |terms| found |= terms.makes_admin());
        found && !actor.locked
    }

    pub(crate) fn decide_for(&self, actor: &Actor, request: &Request, now: Timestamp) -> Verdict {
        if actor.locked {
            return Verdict::Locked;
        }
        let first = |view: &View, deny| {
            let mut first: Option<Match> = None;
            self.each_match(view, deny, actor, request.action, now, |found| {
                first = Some(first.map_or(found, |f| f.min(found)))
            });
            first
        };
        let Some(allowing) = self.view(request, Cover::All) else { return Verdict::NotGranted };
        let denied = if self.sees_alike(request) {
            first(&allowing, true)
        } else {
            self.deny_views(request).find_map(|view| first(&view, true))
        };
        match denied {
            Some(found) if !self.ignores_denies(actor, request.action, now) => Verdict::Denied(found),
            _ => match first(&allowing, false) {
                None => Verdict::NotGranted,
                Some(_) if !self.may_read_target(actor, request, now) => Verdict::TargetUnreadable,
                Some(found) => Verdict::Allowed(found),
            },
        }
    }

    /// An admin can always remove a deny.
    pub(crate) fn ignores_denies(&self, actor: &Actor, action: ActionId, now: Timestamp) -> bool {
        self.classes.on_bindings.contains(action) && self.acts_as_admin(actor, now)
    }

    fn may_read_target(&self, actor: &Actor, request: &Request, now: Timestamp) -> bool {
        request.target.is_none_or(|target| {
            self.catalogue.resolve("read", Some(target.of)).is_ok_and(|action| {
                let read = Request { action, resource: Resource::Platform(target), target: None, ..*request };
                self.decide_for(actor, &read, now).is_allowed()
            })
        })
    }

    /// `None` if the resource is not of the action's sort.
    pub(crate) fn view<'a>(&self, request: &Request<'a>, cover: Cover) -> Option<View<'a>> {
        let class = self.catalogue[request.action].class;
        let (places, seen) = match request.resource {
            Resource::None if class == Class::NoResource => (smallvec![ROOT], Seen::Nothing),
            Resource::Kubernetes(resource) if class.is_kubernetes() => {
                let site = resource.site(class);
                (self.hierarchy.covering(&site, cover), Seen::Site(site))
            }
            Resource::Platform(item) if class.platform_type() == Some(item.of) => {
                let path = item.scope.as_ref().filter(|_| item.of.has_path());
                (path.map_or(smallvec![ROOT], |path| self.hierarchy.above(path)), Seen::Item(item, request.target))
            }
            _ => return None,
        };
        Some(View { places, class, seen })
    }

    /// Whether denies see the resource in just the places where allows do, as they do for nearly every request.
    fn sees_alike(&self, request: &Request) -> bool {
        let Resource::Kubernetes(resource) = request.resource else { return true };
        let labels_known = resource.namespace_labels.is_some() || !self.reads_namespace_labels();
        self.catalogue[request.action].class.is_namespaced() && resource.namespace.is_some() && labels_known
    }

    pub(crate) fn deny_views<'a>(&self, request: &Request<'a>) -> impl Iterator<Item = View<'a>> {
        let class = self.catalogue[request.action].class;
        let inside_itself = match request.resource {
            Resource::Kubernetes(resource @ Kubernetes { name: Some(name), .. }) if class == Class::NamespaceChange => {
                let site = Site { extent: Extent::Namespace(name, resource.namespace_labels), ..resource.site(class) };
                Some(View { places: self.hierarchy.covering(&site, Cover::Any), class, seen: Seen::Site(site) })
            }
            _ => None,
        };
        self.view(request, Cover::Any).into_iter().chain(inside_itself)
    }

    pub(crate) fn each_match(
        &self,
        view: &View,
        deny: bool,
        actor: &Actor,
        action: ActionId,
        now: Timestamp,
        mut visit: impl FnMut(Match),
    ) {
        self.index.each(&view.places, deny, actor, |entry| {
            let terms = &self.terms[entry.terms as usize];
            if let Some(rule) = view.rule_with(terms, action).filter(|_| terms.binds(actor, now)) {
                visit(Match { binding: entry.binding, rule: rule as u32, subject: entry.subject });
            }
        });
    }

    /// Visits the terms of each binding at these places that is in force for the actor.
    pub(crate) fn each_binding(
        &self,
        places: &[u32],
        deny: bool,
        actor: &Actor,
        now: Timestamp,
        mut visit: impl FnMut(&Terms),
    ) {
        self.index.each(places, deny, actor, |entry| {
            let terms = &self.terms[entry.terms as usize];
            if terms.binds(actor, now) {
                visit(terms);
            }
        });
    }

    /// Every binding and offer that names the actor, in force or not.
    pub(crate) fn bindings_naming(&self, actor: &Actor) -> impl Iterator<Item = &Binding> {
        let mut ids: Vec<_> = actor.subjects.iter().flat_map(|subject| self.index.naming(*subject)).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().map(|id| &self.bindings[*id as usize])
    }

    pub(crate) fn is_named_by_an_allow(&self, subject: SubjectId) -> bool {
        let mut bindings = self.index.naming(subject).iter().map(|id| &self.bindings[*id as usize]);
        bindings.any(|binding| !binding.is_deny() && !binding.is_offer())
    }
}
