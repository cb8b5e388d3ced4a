//! Who may grant. Someone who is not an admin can hand on only what they hold themselves.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Change;
use crate::{
    Binding, Invalid, Origin, Policy, Problem,
    catalogue::{ActionSet, Class},
    object::{Object, Spec, Subjects},
    syntax::Principal,
};

impl Policy {
    /// Checks a change that `author` makes to a RoleBinding or AccessPolicy, against what they hold before it.
    pub fn check_grant(
        &self,
        next: &Self,
        change: &Change,
        author: &Principal,
        now: Timestamp,
    ) -> Result<(), Box<Problem>> {
        let (before, after) = (self.binding_of(&change.key), next.binding_of(&change.key));
        if self.is_admin(author, now) || change.before.iter().chain(&change.after).all(|object| object.path().is_none())
        {
            return Ok(());
        }
        let refuse = |invalid: Invalid| Box::new(Problem::from(invalid).of(&change.key));
        let is_deny = |object: &Object| matches!(&object.spec, Spec::RoleBinding(spec) if spec.deny);

        if let Some(allow) = change.after.as_deref().filter(|object| !is_deny(object))
            && !change.before.as_deref().is_some_and(|was| is_within(allow, was))
        {
            // What does not resolve today could give anything tomorrow.
            let unready = || {
                Invalid::new(format!(
                    "only an admin may store an allow that is not Ready: {}",
                    next.unresolved[&change.key]
                ))
            };
            let after = after.ok_or_else(|| refuse(unready()))?;
            self.check_holds(next, after, author, after.expires(), now)
                .map_err(|lack| refuse(lack.context("grant")))?;
        }
        if let Some(deny) = change.after.as_deref().filter(|object| is_deny(object))
            && !change.before.as_deref().is_some_and(|was| is_within(deny, was))
            && let Some(admin) = next.admin_under(deny, now)
        {
            let message = format!("only an admin may deny an admin, and this deny would hold on {admin}");
            return Err(refuse(Invalid::new(format!("{message}; leave them out with `except`"))));
        }
        if let Some(deny) = before.filter(|binding| binding.is_deny() && binding.terms.is_live(now))
            && !change.after.as_deref().is_some_and(|becomes| is_within(&deny.object, becomes))
        {
            self.check_holds(self, deny, author, deny.expires(), now)
                .map_err(|lack| refuse(lack.context("lift a deny of")))?;
        }
        Ok(())
    }

    /// An admin, or a subject that makes admins, on whom a deny would hold. It goes by what is written, because a
    /// deny that is not Ready today may be tomorrow.
    fn admin_under(&self, deny: &Object, now: Timestamp) -> Option<String> {
        let Spec::RoleBinding(deny) = &deny.spec else { return None };
        let denied: BTreeSet<_> = deny.subjects.ids().collect();
        let excepted: BTreeSet<_> = deny.except.iter().flat_map(|except| except.ids()).collect();
        let holds_on =
            |ids: &[String]| ids.iter().any(|id| denied.contains(id)) && !ids.iter().any(|id| excepted.contains(id));
        let making_admins = self
            .bindings
            .iter()
            .filter(|binding| binding.terms.makes_admin() && !binding.is_offer() && binding.terms.is_live(now));
        let subjects = making_admins.flat_map(|binding| &binding.subjects).map(|subject| self.directory.name(*subject));
        // Whoever joins such a team later is an admin too, and is a person.
        for team in subjects.filter(|subject| subject.starts_with("team:") || subject.ends_with('*')) {
            if holds_on(&[team.into(), "*".into()]) {
                return Some(team.into());
            }
        }
        let admins = self.directory.known().filter(|(principal, _)| self.is_admin(principal, now));
        let under_deny = admins.filter(|(principal, actor)| {
            let named = actor.subjects.iter().map(|subject| self.directory.name(*subject).to_owned());
            holds_on(&Vec::from_iter(named.chain([principal.to_string()]).chain(principal.implicit_team())))
        });
        under_deny.map(|(principal, _)| principal.to_string()).min()
    }

    /// Whether the author holds, until `until`, all that `binding` (of the policy `owner`) speaks of.
    fn check_holds(
        &self,
        owner: &Self,
        binding: &Binding,
        author: &Principal,
        until: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<(), Lack> {
        let actor = self.directory.actor(author);
        let mine: Vec<_> = self.bindings_naming(&actor).filter(|mine| mine.terms.binds(&actor, now)).collect();
        let terms = &binding.terms;
        let outlasts = |mine: &Binding| mine.expires().is_none_or(|end| until.is_some_and(|until| until <= end));
        let sources = mine.iter().filter(|mine| {
            let standing = matches!(mine.origin, Origin::Standing) && !mine.is_deny() && outlasts(mine);
            standing && !mine.terms.is_constrained() && mine.path().contains(binding.path())
        });
        let plain_rules = sources.flat_map(|mine| {
            let rules = mine.terms.role.rules.iter().filter(|rule| rule.resource.is_none() && rule.target.is_none());
            rules.map(|rule| self.applicable(&mine.terms, rule))
        });
        let mut held: ActionSet = plain_rules.sum();
        // Running a playbook with no target is not the right to run it against one.
        if terms.role.is_admin || terms.role.rules.iter().any(|rule| rule.target.is_some()) {
            held = held.filter(|action| self.catalogue()[action].class != Class::Playbook);
        }

        // The two policies may number their actions differently, so they are compared by name.
        let needed = owner.all_applicable(terms);
        let needed: BTreeSet<_> = owner.catalogue().names(&needed).collect();
        let lack = |actions: Vec<&str>, why: String| match actions[..] {
            [] => Ok(()),
            [first, ref rest @ ..] => Err(Lack { first: first.into(), more: rest.len(), why }),
        };
        let held: BTreeSet<_> = self.catalogue().names(&held).collect();
        lack(
            (&needed - &held).into_iter().collect(),
            format!("{author} has no standing, unscoped binding for it at {} or above", binding.path()),
        )?;

        let place = self.hierarchy.find(binding.path());
        for deny in mine.iter().filter(|mine| mine.is_deny()) {
            if place.is_none_or(|place| self.hierarchy.may_overlap(deny.place, place)) {
                let denied = self.all_applicable(&deny.terms);
                let denied = self.catalogue().names(&denied).filter(|name| needed.contains(name));
                lack(denied.collect(), format!("{} denies it to {author}", deny.key()))?;
            }
        }
        Ok(())
    }
}

struct Lack {
    first: String,
    more: usize,
    why: String,
}

impl Lack {
    fn context(self, doing: &str) -> Invalid {
        let more = if self.more == 0 { String::new() } else { format!(" (and {} more)", self.more) };
        Invalid::new(format!("cannot {doing} {}{more}: {}", self.first, self.why))
            .hint("unless you are an admin, you can hand on only what you hold yourself")
    }
}

/// Whether `inner` reaches nobody and nothing that `outer` does not. It compares what is written, so it may say
/// no where the truth is yes, and never the reverse.
fn is_within(inner: &Object, outer: &Object) -> bool {
    let ids = |subjects: Option<&Subjects>| subjects.into_iter().flat_map(Subjects::ids).collect::<BTreeSet<_>>();
    let fewer = |a: Option<&Subjects>, b: Option<&Subjects>| ids(a).is_subset(&ids(b));
    let same_place = inner.constraint() == outer.constraint()
        && outer.path().zip(inner.path()).is_some_and(|(outer, inner)| {
            // Moving off `/` can add: a custom Role begins to give, and protected namespaces come in.
            outer == inner || (!outer.is_root() && outer.contains(inner))
        });
    same_place
        && match (&inner.spec, &outer.spec) {
            (Spec::RoleBinding(inner), Spec::RoleBinding(outer)) => {
                (inner.deny, &inner.role) == (outer.deny, &outer.role)
                    && fewer(Some(&inner.subjects), Some(&outer.subjects))
                    && fewer(outer.except.as_deref(), inner.except.as_deref())
                    && outer.expires_at.is_none_or(|end| inner.expires_at.is_some_and(|sooner| sooner <= end))
            }
            (Spec::AccessPolicy(inner), Spec::AccessPolicy(outer)) => {
                inner.role == outer.role
                    && fewer(Some(&inner.eligible), Some(&outer.eligible))
                    && (outer.approvers.is_none() || fewer(inner.approvers.as_ref(), outer.approvers.as_ref()))
                    && inner.approvals_needed() >= outer.approvals_needed()
                    && inner.max_duration <= outer.max_duration
            }
            _ => false,
        }
}
