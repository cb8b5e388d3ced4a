//! What a binding gives or refuses, apart from to whom and at which place.
//!
//! Most of the table in `docs/decisions.md` is here. The rows about which actions a rule has are in `compile::roles`,
//! and those about requests over many objects are in `site` and `view`.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use super::{
    classes::Classes,
    directory::{Actor, SubjectId},
    hierarchy::is_protected,
    role::{Role, Rule},
    site::{Cover, Extent, Scope, Site},
};
use crate::{
    Item, Narrowing,
    catalogue::{ActionSet, Class},
    object::KubernetesTarget,
};

/// A binding without its subjects and its place. Many bindings can share one copy.
///
/// No method here looks at the place. Each caller must check for itself that the binding's place holds the resource.
#[derive(Debug, Clone)]
pub(crate) struct Terms {
    pub role: Arc<Role>,
    pub deny: bool,
    /// Whether it is a deny with `closeIndirectRoutes`.
    pub closes_routes: bool,
    /// Whether the binding's path is a boundary or a resource group, and not `/`.
    pub below_root: bool,
    /// The Scope of `constraint.resource`.
    pub resource: Option<Arc<Scope>>,
    /// The Scope of `constraint.target`.
    pub target: Option<Arc<Scope>>,
    /// Subjects whom the binding passes over.
    pub except: Vec<SubjectId>,
    pub expires: Option<Timestamp>,
    /// The cluster and the namespace to which a grant was limited when it was requested.
    pub narrowing: Narrowing,
}

impl Terms {
    /// A plain allow of a Role, with no constraint, exception or end.
    pub fn allowing(role: Arc<Role>, below_root: bool) -> Terms {
        Terms {
            role,
            deny: false,
            closes_routes: false,
            below_root,
            resource: None,
            target: None,
            except: Vec::new(),
            expires: None,
            narrowing: Narrowing::default(),
        }
    }

    /// How much of a request's site the binding must hold in order to match.
    pub fn cover(&self) -> Cover {
        if self.deny { Cover::Any } else { Cover::All }
    }

    /// Whether the binding has yet to expire.
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires.is_none_or(|end| now < end)
    }

    /// Whether the binding is in force for an actor whom its subjects select: it is live, and does not except them.
    pub fn binds(&self, actor: &Actor, now: Timestamp) -> bool {
        self.is_live(now) && !actor.is_any(&self.except)
    }

    /// Whether a `constraint` or a grant's narrowing limits the Role.
    pub fn is_constrained(&self) -> bool {
        self.resource.is_some() || self.target.is_some() || self.is_narrowed()
    }

    /// Whether this is a grant that is limited to a cluster or a namespace.
    pub fn is_narrowed(&self) -> bool {
        self.narrowing != Narrowing::default()
    }

    /// Whether the binding allows the built-in `admin` at `/` with no constraint.
    pub fn makes_admin(&self) -> bool {
        self.role.is_admin && !self.deny && !self.below_root && !self.is_constrained()
    }

    /// Whether the constraint has only a `target`. Such a binding matches playbook actions with a target, and nothing
    /// else.
    pub fn is_for_targets_only(&self) -> bool {
        self.target.is_some() && self.resource.is_none()
    }

    /// The Scopes that a resource must be in: first the rule's, if it names one, and then the constraint's.
    pub fn scopes<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Scope> {
        [rule.resource.as_deref(), self.resource.as_deref()].into_iter().flatten()
    }

    /// Whether the rule's Scope and the constraint's both pass a test. Where none is named, there is no limit.
    fn every_scope(&self, rule: &Rule, passes: impl Fn(&Scope) -> bool) -> bool {
        if let Some(scope) = rule.resource.as_deref()
            && !passes(scope)
        {
            return false;
        }
        self.resource.as_deref().is_none_or(passes)
    }

    /// Whether this allows a rule of a custom Role that has not opted out of its limits in Kubernetes. They are there
    /// so that a loose wildcard cannot become cluster-admin.
    pub fn is_confined(&self, rule: &Rule) -> bool {
        !self.deny && !rule.is_cluster_wide
    }

    /// Whether a path or a Scope says where the rule applies.
    pub fn is_placed(&self, rule: &Rule) -> bool {
        self.below_root || self.scopes(rule).next().is_some()
    }

    /// Whether a rule applies to the Kubernetes objects of a site.
    pub fn covers(&self, rule: &Rule, site: &Site, cover: Cover) -> bool {
        if self.is_for_targets_only() {
            return false;
        }
        if self.is_confined(rule) && !self.custom_role_reaches(rule, site.extent) {
            return false;
        }
        if !self.narrowing_admits_cluster(site) || !self.narrowing_admits_extent(site.extent) {
            return false;
        }
        self.every_scope(rule, |scope| scope.covers(site, cover))
    }

    /// A custom Role that allows reaches one namespace at a time, and only if a path or a Scope says where. It reaches
    /// a protected namespace only by a path.
    fn custom_role_reaches(&self, rule: &Rule, extent: Extent) -> bool {
        let Extent::Namespace(namespace, _) = extent else { return false };
        if is_protected(namespace) { self.below_root } else { self.is_placed(rule) }
    }

    fn narrowing_admits_cluster(&self, site: &Site) -> bool {
        self.narrowing.cluster.as_deref().is_none_or(|only| only == site.cluster.name)
    }

    fn narrowing_admits_extent(&self, extent: Extent) -> bool {
        let Some(only) = self.narrowing.namespace.as_deref() else { return true };
        matches!(extent, Extent::Namespace(namespace, _) if namespace == only)
    }

    /// Whether a rule applies to a platform item, under an action of this class. `target` is what a playbook is run
    /// against.
    pub fn holds(&self, rule: &Rule, class: Class, item: &Item, target: Option<&Item>) -> bool {
        // A grant that is narrowed to a cluster or a namespace gives nothing on the platform.
        self.holds_item(rule, class, item) && self.holds_target(rule, class, target) && !self.is_narrowed()
    }

    fn holds_item(&self, rule: &Rule, class: Class, item: &Item) -> bool {
        match class {
            // A change can move an object into or out of any narrower set, so an allow must hold the whole type.
            Class::PlatformChange(of) if !self.deny => self.every_scope(rule, |scope| scope.holds_whole(of)),
            _ => self.every_scope(rule, |scope| scope.holds(item)),
        }
    }

    fn holds_target(&self, rule: &Rule, class: Class, target: Option<&Item>) -> bool {
        if class != Class::Playbook {
            return !self.is_for_targets_only();
        }
        let Some(target) = target else {
            return rule.target.is_none() && self.target.is_none();
        };

        // An allow must say in the rule itself what a playbook may be run against. Only `admin` need not.
        let needs_rule_target = !self.deny && !self.role.is_admin;
        if needs_rule_target && rule.target.is_none() {
            return false;
        }
        rule.target.as_ref().is_none_or(|scope| scope.holds(target))
            && self.target.as_ref().is_none_or(|scope| scope.holds(target))
    }

    /// Whether a rule applies to an action that takes no resource. No Scope can hold such a request.
    pub fn holds_without_resource(&self, rule: &Rule) -> bool {
        rule.resource.is_none() && !self.is_constrained()
    }

    /// The actions, of any class, of the rules that cover a site.
    pub fn covering_actions(&self, site: &Site, cover: Cover) -> ActionSet {
        let covering = self.role.rules.iter().filter(|rule| self.covers(rule, site, cover));
        covering.map(|rule| rule.actions(self.deny)).sum()
    }

    /// The actions that these terms have at a site, given that the binding's place covers it.
    pub fn actions_at(&self, site: &Site, cover: Cover, classes: &Classes) -> ActionSet {
        &self.covering_actions(site, cover) & classes.at(site.extent)
    }

    /// The actions that these terms could allow on some object of a site that spans a cluster: all of its namespaces,
    /// or its cluster-scoped objects.
    pub fn possible_actions(&self, site: &Site, classes: &Classes) -> ActionSet {
        let possible = self.role.rules.iter().filter(|rule| self.could_allow_within(rule, site));
        let actions: ActionSet = possible.map(|rule| &rule.allows).sum();
        &actions & classes.at(site.extent)
    }

    fn could_allow_within(&self, rule: &Rule, site: &Site) -> bool {
        match site.extent {
            // Some namespace is enough, even one that does not exist yet.
            Extent::AllNamespaces => {
                !self.is_for_targets_only()
                    && (!self.is_confined(rule) || self.is_placed(rule))
                    && self.narrowing_admits_cluster(site)
                    && self.every_scope(rule, |scope| scope.covers(site, Cover::Any))
            }
            // Only the root holds cluster-scoped objects.
            Extent::ClusterScoped | Extent::Namespace(..) => !self.below_root && self.covers(rule, site, Cover::All),
        }
    }

    /// The `kubernetes` targets of the Scopes of every rule. A target may come more than once.
    pub fn kubernetes_targets(&self) -> impl Iterator<Item = &KubernetesTarget> {
        self.role.rules.iter().flat_map(move |rule| self.scopes(rule)).flat_map(Scope::kubernetes)
    }

    /// The object names that its Scopes spell out in full.
    pub fn exact_names(&self) -> BTreeSet<&str> {
        let patterns = self.kubernetes_targets().filter_map(|target| target.name.as_ref());
        patterns.filter_map(|pattern| pattern.exact()).collect()
    }
}
