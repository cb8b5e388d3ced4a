//! From the RBAC that a cluster has to the RBAC that it should have, without ever giving more than either.
//!
//! First everything shrinks to what the old and the new state share. Only then does anything grow. So no moment
//! pairs a departing subject with a Role's new rules, or an arriving one with its old rules.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    model::{Bound, Id, Rbac, Rules, Subject},
    names::is_team_binding,
};

/// One write to a cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Writes a Role or ClusterRole with exactly these rules, or with `None` deletes it.
    Role(Id, Option<Rules>),
    /// Writes a RoleBinding or ClusterRoleBinding with exactly this content, or with `None` deletes it.
    Binding(Id, Option<Bound>),
}

impl Step {
    /// The object that is written or deleted.
    pub fn id(&self) -> &Id {
        match self {
            Self::Role(id, _) | Self::Binding(id, _) => id,
        }
    }

    /// Whether it writes one of a large team's own bindings. See [`Plan::without_interruption`].
    pub fn binds_large_team(&self) -> bool {
        matches!(self, Self::Binding(id, Some(_)) if is_team_binding(id))
    }
}

/// The writes that bring a cluster's RBAC to a new state. Every revocation must be done before any grant.
#[derive(Debug, Default)]
pub struct Plan {
    /// Steps that only take away. Roles come first: shrinking a binding can need its Role within the ceiling.
    pub revocations: Vec<Step>,
    /// Steps that only add, Roles first. They are safe once the revocations are done.
    pub grants: Vec<Step>,
    /// The subjects who have, until the revocations are done, something that they should not.
    pub owed: BTreeSet<Subject>,
}

impl Plan {
    /// The plan that turns what a cluster `has` into what the policy `wants`.
    pub fn between(has: &Rbac, wants: &Rbac) -> Self {
        let mut plan = Self::default();
        let shrinking_roles = plan.shrink_roles(has, wants);
        plan.shrink_bindings(has, wants, &shrinking_roles);
        plan.grow_roles(has, wants);
        plan.grow_bindings(has, wants);
        plan
    }

    /// As [`Plan::between`], except that a large team does not lose its access while one member is taken out of it.
    ///
    /// Where a role is taken from anyone, the bindings of large teams to that role are written whole, first among the
    /// revocations. The team's group and the buckets that replace it then change places in one write. Such a step adds
    /// subjects, but only those whom `wants` gives the role, and only if the role has no rule that it should lose.
    pub fn without_interruption(has: &Rbac, wants: &Rbac) -> Self {
        let mut plan = Self::between(has, wants);

        let mut narrowed: BTreeSet<(&Option<String>, &str)> = BTreeSet::new();
        for step in &plan.revocations {
            if let Step::Binding(id, _) = step
                && let Some((id, bound)) = has.bindings.get_key_value(id)
            {
                narrowed.insert((&id.namespace, &bound.role.name));
            }
        }
        let replaces_something = |step: &mut Step| {
            let Step::Binding(id, Some(wanted)) = step else { return false };
            let role = wanted.role_id(id);
            let is_role_safe =
                has.roles.get(&role).zip(wants.roles.get(&role)).is_some_and(|(had, to)| is_subset(had, to));
            let keeps_its_role = has.bindings.get(id).is_none_or(|had| had.role == wanted.role);
            is_team_binding(id) && is_role_safe && keeps_its_role && narrowed.contains(&(&id.namespace, &role.name))
        };
        let replacements: Vec<Step> = plan.grants.extract_if(.., replaces_something).collect();

        let replaced: BTreeSet<&Id> = replacements.iter().map(Step::id).collect();
        plan.revocations.retain(|step| matches!(step, Step::Role(..)) || !replaced.contains(step.id()));
        let first_binding = plan.revocations.partition_point(|step| matches!(step, Step::Role(..)));
        plan.revocations.splice(first_binding..first_binding, replacements);
        plan
    }

    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.revocations.is_empty() && self.grants.is_empty()
    }

    /// Cuts each role down to the rules that stay, or deletes it. Returns the roles that this changes.
    fn shrink_roles<'a>(&mut self, has: &'a Rbac, wants: &Rbac) -> BTreeSet<&'a Id> {
        let mut shrinking = BTreeSet::new();
        for (id, rules) in &has.roles {
            let staying = match wants.roles.get(id) {
                Some(wanted) if is_subset(rules, wanted) => continue,
                Some(wanted) => Some(Arc::new(rules.intersection(wanted).cloned().collect::<BTreeSet<_>>())),
                None => None,
            };
            self.revocations.push(Step::Role(id.clone(), staying));
            shrinking.insert(id);
        }
        shrinking
    }

    /// Cuts each binding down to the subjects who stay, or deletes it, and records who loses anything.
    fn shrink_bindings(&mut self, has: &Rbac, wants: &Rbac, shrinking_roles: &BTreeSet<&Id>) {
        for (id, bound) in &has.bindings {
            // A binding's Role cannot be edited, so one that refers to the wrong Role must go.
            let wanted = wants.bindings.get(id).filter(|wanted| wanted.role == bound.role);
            let staying: BTreeSet<Subject> = match wanted {
                Some(wanted) => &bound.subjects & &wanted.subjects,
                None => BTreeSet::new(),
            };

            if shrinking_roles.contains(&bound.role_id(id)) {
                // Even those who stay lose some of the Role's rules.
                self.owed.extend(bound.subjects.iter().cloned());
            } else {
                self.owed.extend(bound.subjects.difference(&staying).cloned());
            }

            let loses_nothing = wanted.is_some() && staying == bound.subjects;
            if loses_nothing {
                continue;
            }
            let rest =
                if staying.is_empty() { None } else { Some(Bound { role: bound.role.clone(), subjects: staying }) };
            self.revocations.push(Step::Binding(id.clone(), rest));
        }
    }

    /// Writes each role that is new or gains a rule.
    fn grow_roles(&mut self, has: &Rbac, wants: &Rbac) {
        for (id, wanted) in &wants.roles {
            let gains_nothing = has.roles.get(id).is_some_and(|had| is_subset(wanted, had));
            if !gains_nothing {
                self.grants.push(Step::Role(id.clone(), Some(wanted.clone())));
            }
        }
    }

    /// Writes each binding that is new, refers to another role, or gains a subject.
    fn grow_bindings(&mut self, has: &Rbac, wants: &Rbac) {
        for (id, wanted) in &wants.bindings {
            let had = has.bindings.get(id);
            let gains_nothing =
                had.is_some_and(|had| had.role == wanted.role && wanted.subjects.is_subset(&had.subjects));
            if !gains_nothing {
                self.grants.push(Step::Binding(id.clone(), Some(wanted.clone())));
            }
        }
    }
}

/// Rules are often shared, and then need not be compared one by one.
fn is_subset(rules: &Rules, of: &Rules) -> bool {
    Arc::ptr_eq(rules, of) || rules.is_subset(of)
}

impl Rbac {
    /// Changes these objects as the step would change a cluster's.
    pub fn apply(&mut self, step: Step) {
        match step {
            Step::Role(id, Some(rules)) => {
                self.roles.insert(id, rules);
            }
            Step::Role(id, None) => {
                self.roles.remove(&id);
            }
            Step::Binding(id, Some(bound)) => {
                self.bindings.insert(id, bound);
            }
            Step::Binding(id, None) => {
                self.bindings.remove(&id);
            }
        }
    }
}
