//! From the RBAC that a cluster has to the RBAC that it should have, without ever giving more than either.
//!
//! First everything shrinks to what the old and the new state share. Only then does anything grow. So no moment
//! pairs a departing subject with a Role's new rules, or an arriving one with its old rules.

use std::{collections::BTreeSet, sync::Arc};

use super::{Bound, Id, Rbac, Rules, Subject};

/// Writes one object, or with `None` deletes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Role(Id, Option<Rules>),
    Binding(Id, Option<Bound>),
}

impl Step {
    pub fn id(&self) -> &Id {
        match self {
            Self::Role(id, _) | Self::Binding(id, _) => id,
        }
    }
}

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
    pub fn between(has: &Rbac, wants: &Rbac) -> Self {
        let mut plan = Self::default();
        let mut shrinking = BTreeSet::new();
        for (id, rules) in &has.roles {
            match wants.roles.get(id) {
                Some(wanted) if Arc::ptr_eq(rules, wanted) || rules.is_subset(wanted) => continue,
                wanted => {
                    plan.revocations.push(Step::Role(id.clone(), wanted.map(|wanted| Arc::new(&**rules & wanted))))
                }
            }
            shrinking.insert(id);
        }
        for (id, bound) in &has.bindings {
            // A binding's Role cannot be edited, so one that refers to the wrong Role must go.
            let wanted = wants.bindings.get(id).filter(|wanted| wanted.role == bound.role);
            let staying = wanted.map(|wanted| &bound.subjects & &wanted.subjects).unwrap_or_default();
            let losing = if shrinking.contains(&bound.role_id(id)) {
                bound.subjects.clone()
            } else {
                &bound.subjects - &staying
            };
            plan.owed.extend(losing);
            if wanted.is_none() || staying != bound.subjects {
                let rest = (!staying.is_empty()).then(|| Bound { role: bound.role.clone(), subjects: staying });
                plan.revocations.push(Step::Binding(id.clone(), rest));
            }
        }

        let roles = wants.roles.iter().filter(|(id, rules)| {
            !has.roles.get(id).is_some_and(|had| Arc::ptr_eq(rules, had) || rules.is_subset(had))
        });
        plan.grants.extend(roles.map(|(id, rules)| Step::Role(id.clone(), Some(rules.clone()))));
        let bindings = wants.bindings.iter().filter(|(id, bound)| {
            !has.bindings.get(id).is_some_and(|had| had.role == bound.role && bound.subjects.is_subset(&had.subjects))
        });
        plan.grants.extend(bindings.map(|(id, bound)| Step::Binding(id.clone(), Some(bound.clone()))));
        plan
    }

    pub fn is_empty(&self) -> bool {
        self.revocations.is_empty() && self.grants.is_empty()
    }
}

impl Rbac {
    pub fn apply(&mut self, step: Step) {
        match step {
            Step::Role(id, Some(rules)) => drop(self.roles.insert(id, rules)),
            Step::Role(id, None) => drop(self.roles.remove(&id)),
            Step::Binding(id, Some(bound)) => drop(self.bindings.insert(id, bound)),
            Step::Binding(id, None) => drop(self.bindings.remove(&id)),
        }
    }
}
