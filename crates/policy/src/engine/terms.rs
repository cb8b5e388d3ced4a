//! What a binding gives or refuses, apart from who and where. This file is the table in docs/decisions.md.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use super::{
    Classes,
    directory::{Actor, SubjectId},
    hierarchy::is_protected,
    role::{Role, Rule},
    site::{Cover, Extent, Scope, Site},
};
use crate::{
    Item, Narrowing,
    catalogue::{ActionSet, Class},
};

#[derive(Debug, Clone)]
pub(crate) struct Terms {
    pub role: Arc<Role>,
    pub deny: bool,
    pub below_root: bool,
    pub resource: Option<Arc<Scope>>,
    pub target: Option<Arc<Scope>>,
    pub except: Vec<SubjectId>,
    pub expires: Option<Timestamp>,
    pub narrowing: Narrowing,
}

impl Terms {
    pub fn cover(&self) -> Cover {
        if self.deny { Cover::Any } else { Cover::All }
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires.is_none_or(|end| now < end)
    }

    pub fn binds(&self, actor: &Actor, now: Timestamp) -> bool {
        self.is_live(now) && !actor.is_any(&self.except)
    }

    pub fn is_constrained(&self) -> bool {
        self.resource.is_some() || self.target.is_some() || self.is_narrowed()
    }

    pub fn is_narrowed(&self) -> bool {
        self.narrowing != Narrowing::default()
    }

    pub fn makes_admin(&self) -> bool {
        self.role.is_admin && !self.deny && !self.below_root && !self.is_constrained()
    }

    /// A constraint with only a `target` speaks of playbook runs, and leaves nothing else.
    pub fn is_for_targets_only(&self) -> bool {
        self.target.is_some() && self.resource.is_none()
    }

    /// The Scopes that a resource must be in.
    pub fn scopes<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Scope> {
        rule.resource.as_deref().into_iter().chain(self.resource.as_deref())
    }

    /// A custom Role that allows has limits in Kubernetes, so that a loose wildcard cannot become cluster-admin.
    pub fn is_confined(&self) -> bool {
        !self.deny && !self.role.is_builtin
    }

    /// Whether a path or a Scope says where the rule applies.
    pub fn is_placed(&self, rule: &Rule) -> bool {
        self.below_root || self.scopes(rule).next().is_some()
    }

    pub fn covers(&self, rule: &Rule, site: &Site, cover: Cover) -> bool {
        let namespace = match site.extent {
            Extent::Namespace(name, _) => Some(name),
            Extent::AllNamespaces | Extent::ClusterScoped => None,
        };
        let is_open = |name| self.is_placed(rule) && (self.below_root || !is_protected(name));
        let Narrowing { cluster: only_cluster, namespace: only_namespace } = &self.narrowing;
        !self.is_for_targets_only()
            && (!self.is_confined() || namespace.is_some_and(is_open))
            && only_cluster.as_deref().is_none_or(|only| only == site.cluster.name)
            && only_namespace.as_deref().is_none_or(|only| Some(only) == namespace)
            && self.scopes(rule).all(|scope| scope.covers(site, cover))
    }

    pub fn holds(&self, rule: &Rule, class: Class, item: &Item, target: Option<&Item>) -> bool {
        let by_resource = match class {
            // A change can move an object into or out of any narrower set.
            Class::PlatformChange(of) if !self.deny => self.scopes(rule).all(|scope| scope.holds_whole(of)),
            _ => self.scopes(rule).all(|scope| scope.holds(item)),
        };
        let by_target = match (class, target) {
            (Class::Playbook, Some(target)) => {
                (self.deny || self.role.is_admin || rule.target.is_some())
                    && rule.target.iter().chain(&self.target).all(|scope| scope.holds(target))
            }
            (Class::Playbook, None) => rule.target.is_none() && self.target.is_none(),
            _ => !self.is_for_targets_only(),
        };
        by_resource && by_target && !self.is_narrowed()
    }

    pub fn holds_without_resource(&self, rule: &Rule) -> bool {
        rule.resource.is_none() && !self.is_constrained()
    }

    /// The actions, of any class, of the rules that cover a site.
    pub fn covering_actions(&self, site: &Site, cover: Cover) -> ActionSet {
        self.role.rules.iter().filter(|rule| self.covers(rule, site, cover)).map(|rule| rule.actions(self.deny)).sum()
    }

    /// The actions that these terms have at a site, given that the binding's place covers it.
    pub fn actions_at(&self, site: &Site, cover: Cover, classes: &Classes) -> ActionSet {
        &self.covering_actions(site, cover) & classes.at(site.extent)
    }

    /// The actions that these terms allow on some object of a site that spans a cluster.
    pub fn possible_actions(&self, site: &Site, classes: &Classes) -> ActionSet {
        let is_possible = |rule: &&Rule| match site.extent {
            Extent::AllNamespaces => {
                !self.is_for_targets_only()
                    && (!self.is_confined() || self.is_placed(rule))
                    && self.narrowing.cluster.as_deref().is_none_or(|only| only == site.cluster.name)
                    && self.scopes(rule).all(|scope| scope.covers(site, Cover::Any))
            }
            _ => !self.below_root && self.covers(rule, site, Cover::All),
        };
        &self.role.rules.iter().filter(is_possible).map(|rule| rule.actions(false)).sum() & classes.at(site.extent)
    }

    /// The object names that its Scopes spell out in full.
    pub fn exact_names(&self) -> BTreeSet<&str> {
        let targets = self.role.rules.iter().flat_map(|rule| self.scopes(rule)).flat_map(Scope::kubernetes);
        targets.filter_map(|target| target.name.as_ref()?.exact()).collect()
    }
}
