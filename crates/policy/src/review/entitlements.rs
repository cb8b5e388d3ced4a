//! Every right of every principal, for an access review.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use itertools::Itertools;
use jiff::Timestamp;

use super::Holding;
use crate::{
    Binding, ClusterRef, Origin, Policy,
    catalogue::ActionSet,
    engine::directory::{Actor, SubjectId},
    object::{Key, Spec},
};

/// What a principal has of a right.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum EntitlementKind {
    /// They hold it, by a binding or by a grant that is in force.
    Allow,
    /// They are refused it, whatever else they hold.
    Deny,
    /// They can have it for the asking, with nobody's approval.
    SelfApprove,
    /// They may ask for it, and someone else must approve.
    Request,
    /// They may approve it for others.
    Approve,
}

/// One rule of one binding, and where it holds.
#[derive(Debug)]
pub struct Right {
    /// The rule. Its `through` is empty: that differs from one principal to the next.
    pub holding: Holding,
    /// The ID of the request, if it is a grant.
    pub grant: Option<String>,
    /// Those of the given clusters in which it can hold.
    pub clusters: Vec<String>,
    /// The namespaces in which it can hold, in words. It is empty if it has no action in clusters.
    pub namespaces: String,
    actions: ActionSet,
}

/// One row of a review.
#[derive(Debug)]
pub struct Entitlement {
    /// An ID. A wildcard such as `*`, or a team that a provider maps, stands for members who are not known yet.
    pub principal: String,
    /// What they have of the right.
    pub kind: EntitlementKind,
    /// The subject of the binding that selects them, such as `team:payments`.
    pub through: String,
    /// The right, which many rows share.
    pub right: Arc<Right>,
    /// The denies on them that could take some of it away.
    pub limited_by: Vec<Key>,
}

/// The rights of each binding that has been looked at, by its address.
type Rights = HashMap<*const Binding, Vec<Arc<Right>>>;

impl Policy {
    /// Every right that anyone holds, is denied, may ask for or may approve, in order of principal.
    pub fn entitlements(&self, clusters: &[ClusterRef], now: Timestamp) -> Vec<Entitlement> {
        let approvable: Vec<(&Binding, Vec<SubjectId>)> =
            self.bindings.iter().filter_map(|binding| Some((binding, self.approvers_of(binding)?))).collect();
        let everyone = self.everyone().chain(self.mapped_teams()).sorted_by_key(|(name, _)| *name);

        let mut rights = Rights::new();
        let mut entitlements = Vec::new();
        for (name, actor) in everyone {
            let own: Vec<&Binding> =
                self.bindings_naming(&actor).filter(|binding| binding.terms.binds(&actor, now)).collect();
            let mut held: Vec<_> =
                own.iter().map(|binding| (self.kind_of(binding), *binding, &binding.subjects[..])).collect();
            for (offer, approvers) in approvable.iter().filter(|(_, approvers)| actor.is_any(approvers)) {
                held.push((EntitlementKind::Approve, offer, approvers));
            }
            held.sort_by_key(|(kind, ..)| *kind);
            for &(_, binding, _) in &held {
                rights.entry(binding).or_insert_with(|| self.rights_of(binding, clusters));
            }

            for (kind, binding, subjects) in held {
                let through =
                    subjects.iter().filter(|subject| actor.is(**subject)).map(|it| self.directory.name(*it)).join(", ");
                for right in &rights[&std::ptr::from_ref(binding)] {
                    let mut limited_by = Vec::new();
                    if !matches!(kind, EntitlementKind::Deny | EntitlementKind::Approve) {
                        let limits = own.iter().filter(|deny| self.may_limit(deny, binding, right, &rights));
                        limited_by.extend(limits.map(|deny| deny.key().clone()));
                    }
                    entitlements.push(Entitlement {
                        principal: name.into(),
                        kind,
                        through: through.clone(),
                        right: right.clone(),
                        limited_by,
                    });
                }
            }
        }
        entitlements
    }

    /// A stand-in for each team into which a provider can put someone at any time.
    fn mapped_teams(&self) -> impl Iterator<Item = (&str, Cow<'_, Actor>)> {
        let providers = self.objects().values().filter_map(|object| match &object.spec {
            Spec::IdentityProvider(provider) => Some(provider),
            _ => None,
        });
        let teams = providers.flat_map(|provider| self.teams_filled_by(provider)).unique();
        teams.map(|team| (self.directory.name(team), Cow::Owned(Actor::only(team))))
    }

    /// Who approves requests under an AccessPolicy, if it is one that needs approval.
    fn approvers_of(&self, binding: &Binding) -> Option<Vec<SubjectId>> {
        let (Origin::Offer, Spec::AccessPolicy(offer)) = (&binding.origin, &binding.object.spec) else { return None };
        if offer.approvals_needed() == 0 {
            return None;
        }
        Some(offer.approvers.as_ref()?.ids().filter_map(|id| self.directory.find(&id)).collect())
    }

    fn kind_of(&self, binding: &Binding) -> EntitlementKind {
        match (&binding.origin, &binding.object.spec) {
            (Origin::Offer, Spec::AccessPolicy(offer)) if offer.approvals_needed() == 0 => EntitlementKind::SelfApprove,
            (Origin::Offer, _) => EntitlementKind::Request,
            _ if binding.is_deny() => EntitlementKind::Deny,
            _ => EntitlementKind::Allow,
        }
    }

    fn rights_of(&self, binding: &Binding, clusters: &[ClusterRef]) -> Vec<Arc<Right>> {
        let catalogue = self.catalogue();
        let grant = match &binding.origin {
            Origin::Grant(grant) => Some(grant.id.clone()),
            Origin::Standing | Origin::Offer => None,
        };
        let mut rights = Vec::new();
        for holding in self.holdings(binding, &Actor::default()) {
            let actions: ActionSet =
                holding.actions.iter().filter_map(|name| catalogue.resolve(name, None).ok()).collect();
            let rule = binding.terms.role.rules.iter().find(|rule| rule.name == holding.rule);
            let (clusters, namespaces) = self.extent_of(binding, rule, &actions, clusters);
            rights.push(Arc::new(Right { holding, grant: grant.clone(), clusters, namespaces, actions }));
        }
        rights
    }

    /// A deny that closes routes has its say beyond its own path.
    fn may_limit(&self, deny: &Binding, allow: &Binding, right: &Right, rights: &Rights) -> bool {
        let may_meet = deny.terms.closes_routes || self.hierarchy.may_overlap(deny.place, allow.place);
        deny.is_deny()
            && may_meet
            && rights[&std::ptr::from_ref(deny)].iter().any(|denied| denied.actions.intersects(&right.actions))
    }
}
