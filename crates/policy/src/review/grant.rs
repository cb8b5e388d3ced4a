//! Who may grant. Someone who is not an admin can hand on only what they hold themselves.
//!
//! The right to write bindings must not be a way to more rights. So such an author is held to three rules:
//!
//! 1. To add or widen an allow, they must hold all that it gives, in that place and for as long.
//! 2. They may not add or widen a deny that would hold on an admin, or that closes indirect routes.
//! 3. To remove or narrow a deny that is in force, they must hold all that it refuses, since that gives it back. One that
//!    closes indirect routes refuses things far from its own path, so it is left to admins.
//!
//! Narrowing an allow, and widening a deny on those who are not admins, give nothing and need no more rights.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    Change,
    containment::{is_within, subject_ids},
};
use crate::{
    Binding, Invalid, Origin, Policy, Problem,
    catalogue::{ActionSet, Class},
    engine::terms::Terms,
    object::{Key, Object, Spec},
    routes::WRITE_CONFIG_MAPS,
    syntax::{Principal, ScopePath},
};

impl Policy {
    /// Checks a change that `author` makes to a RoleBinding or AccessPolicy, against what they hold before it.
    ///
    /// `next` is the policy with the change made. An admin's change passes, and so does a change to any other kind.
    pub fn check_grant(
        &self,
        next: &Self,
        change: &Change,
        author: &Principal,
        now: Timestamp,
    ) -> Result<(), Box<Problem>> {
        let changes_a_binding =
            change.before.as_deref().is_some_and(is_binding) || change.after.as_deref().is_some_and(is_binding);
        if self.is_admin(author, now) || !changes_a_binding {
            return Ok(());
        }

        let refuse = |invalid: Invalid| Box::new(Problem::from(invalid).of(&change.key));
        if let Some(widened) = added_or_widened(change) {
            if closes_routes(widened) {
                return Err(refuse(Invalid::new(
                    "only an admin may add or widen a deny with `closeIndirectRoutes`, because it limits its subjects \
                     in the whole of a cluster",
                )));
            }
            if is_deny(widened) {
                next.check_denies_no_admin(widened, now).map_err(refuse)?;
            } else {
                self.check_may_allow(next, change, author, now).map_err(refuse)?;
            }
        }
        self.check_may_lift_deny(change, author, now).map_err(refuse)
    }

    /// The Roles that `author` could hand on at a path, at least for a while, with no constraint.
    pub fn grantable_roles(&self, author: &Principal, path: &ScopePath, now: Timestamp) -> Vec<Key> {
        let is_admin = self.is_admin(author, now);
        let mut grantable = Vec::new();
        for (key, role) in self.roles.iter().filter(|(_, role)| role.missing_scope.is_none()) {
            let terms = Terms { expires: Some(now), ..Terms::allowing(role.clone(), !path.is_root()) };
            let given = self.all_applicable(&terms);
            // Such a built-in Role as `admin` can be bound lower down, where its name would promise more than it gives.
            let is_for_higher_up = key.is_builtin() && given != role.rules.iter().map(|rule| &rule.allows).sum();
            if is_admin
                || (!given.is_empty() && !is_for_higher_up && self.check_holds(self, &terms, path, author, now).is_ok())
            {
                grantable.push(key.clone());
            }
        }
        grantable.sort();
        grantable
    }

    /// Rule 1: the author holds all that the changed allow would give in `next`.
    fn check_may_allow(&self, next: &Self, change: &Change, author: &Principal, now: Timestamp) -> Result<(), Invalid> {
        // What does not resolve today could give anything tomorrow.
        let Some(allow) = next.binding_of(&change.key) else {
            let unresolved = &next.unresolved[&change.key];
            return Err(Invalid::new(format!("only an admin may store an allow that is not Ready: {unresolved}")));
        };

        self.check_holds(next, &allow.terms, allow.path(), author, now).map_err(|missing| missing.into_refusal("grant"))
    }

    /// Rule 2: a deny of this policy holds on none of its admins.
    fn check_denies_no_admin(&self, deny: &Object, now: Timestamp) -> Result<(), Invalid> {
        match self.admin_under(deny, now) {
            None => Ok(()),
            Some(admin) => Err(Invalid::new(format!(
                "only an admin may deny an admin, and this deny would hold on {admin}; leave them out with `except`"
            ))),
        }
    }

    /// Rule 3: if the change lifts any part of a deny that is in force, the author holds all that the deny refuses.
    fn check_may_lift_deny(&self, change: &Change, author: &Principal, now: Timestamp) -> Result<(), Invalid> {
        let Some(before) = self.binding_of(&change.key) else { return Ok(()) };
        if !before.is_deny() || !before.terms.is_live(now) {
            return Ok(());
        }

        let still_refuses_as_much = change.after.as_deref().is_some_and(|after| is_within(&before.object, after));
        if still_refuses_as_much {
            return Ok(());
        }

        if before.terms.closes_routes {
            return Err(Invalid::new(
                "only an admin may lift or narrow a deny with `closeIndirectRoutes`, because that gives back rights in \
                 the whole of a cluster",
            ));
        }
        self.check_holds(self, &before.terms, before.path(), author, now)
            .map_err(|missing| missing.into_refusal("lift a deny of"))
    }

    /// An admin, or a subject that makes admins, on whom a deny would hold. It goes by what is written, because a
    /// deny that is not Ready today may be tomorrow.
    fn admin_under(&self, deny: &Object, now: Timestamp) -> Option<String> {
        let Spec::RoleBinding(deny) = &deny.spec else { return None };
        let denied = subject_ids(Some(&deny.subjects));
        let excepted = subject_ids(deny.except.as_deref());
        let holds_on =
            |ids: &[String]| ids.iter().any(|id| denied.contains(id)) && !ids.iter().any(|id| excepted.contains(id));

        // Whoever joins such a team later is an admin too. They are a person, so `*` selects them as well.
        for team in self.teams_that_make_admins(now) {
            if holds_on(&[team.into(), "*".into()]) {
                return Some(team.into());
            }
        }

        let mut admins_under_deny = Vec::new();
        for (principal, actor) in self.directory.known() {
            if !self.is_admin(principal, now) {
                continue;
            }
            let mut ids: Vec<String> =
                actor.subjects.iter().map(|subject| self.directory.name(*subject).to_owned()).collect();
            ids.push(principal.to_string());
            if let Some(implicit_team) = principal.implicit_team() {
                ids.push(implicit_team);
            }
            if holds_on(&ids) {
                admins_under_deny.push(principal.to_string());
            }
        }
        // The directory has no order, and the message should be the same each time.
        admins_under_deny.into_iter().min()
    }

    /// The teams and wildcards, such as `team:admins` or `github:*`, whose members are admins.
    fn teams_that_make_admins(&self, now: Timestamp) -> impl Iterator<Item = &str> {
        self.bindings
            .iter()
            .filter(move |binding| binding.terms.makes_admin() && !binding.is_offer() && binding.terms.is_live(now))
            .flat_map(|binding| &binding.subjects)
            .map(move |subject| self.directory.name(*subject))
            .filter(|subject| subject.starts_with("team:") || subject.ends_with('*'))
    }

    /// Checks that under this policy the author holds every action of a binding's terms, at its path and until it
    /// expires.
    ///
    /// `owner` is the policy that the binding belongs to: the next one for an allow, and this one for a deny.
    fn check_holds(
        &self,
        owner: &Self,
        terms: &Terms,
        path: &ScopePath,
        author: &Principal,
        now: Timestamp,
    ) -> Result<(), MissingRights> {
        let actor = self.directory.actor(author);
        let authors_bindings: Vec<&Binding> =
            self.bindings_naming(&actor).filter(|own| own.terms.binds(&actor, now)).collect();

        // The two policies may number their actions differently, so they are compared by name.
        let needed_actions = owner.all_applicable(terms);
        let needed: BTreeSet<&str> = owner.catalogue().names(&needed_actions).collect();
        let held_actions = self.within_limit_everywhere(author, self.grantable_actions(&authors_bindings, terms, path));
        let held: BTreeSet<&str> = self.catalogue().names(&held_actions).collect();

        let not_held: Vec<&str> = needed.difference(&held).copied().collect();
        if let [first, rest @ ..] = not_held.as_slice() {
            let mut why = format!("{author} has no standing, unscoped binding for it at {path} or above");
            if let Some(limit) = author.limit() {
                why += &format!(", within the {limit} that this token is narrowed to");
            }
            return Err(MissingRights { first: (*first).to_owned(), more: rest.len(), why });
        }

        let place = self.hierarchy.find(path);
        for deny in authors_bindings.iter().filter(|own| own.is_deny()) {
            // A path that this policy does not have yet could lie anywhere, so every deny counts against it.
            let may_overlap = place.is_none_or(|place| self.hierarchy.may_overlap(deny.place, place));
            let mut denied_actions = if may_overlap { self.all_applicable(&deny.terms) } else { ActionSet::default() };
            // Whoever they gave a route to would not be under their deny.
            if deny.terms.closes_routes {
                denied_actions |= &self.classes.routes_to_secrets;
                denied_actions |= &WRITE_CONFIG_MAPS.actions(self.catalogue());
            }
            let denied: Vec<&str> =
                self.catalogue().names(&denied_actions).filter(|name| needed.contains(name)).collect();
            if let [first, rest @ ..] = denied.as_slice() {
                let why = format!("{} denies it to {author}", deny.key());
                return Err(MissingRights { first: (*first).to_owned(), more: rest.len(), why });
            }
        }
        Ok(())
    }

    /// The actions that the author's own bindings let them put into a binding, before their denies are counted.
    fn grantable_actions(&self, authors_bindings: &[&Binding], terms: &Terms, path: &ScopePath) -> ActionSet {
        let mut grantable = ActionSet::default();
        for own in authors_bindings {
            if !can_back(own, terms, path) {
                continue;
            }
            for rule in &own.terms.role.rules {
                if rule.resource.is_none() && rule.target.is_none() {
                    grantable |= &self.applicable(&own.terms, rule);
                }
            }
        }

        // Running a playbook with no target is not the right to run it against one.
        let role = &terms.role;
        if role.is_admin || role.rules.iter().any(|rule| rule.target.is_some()) {
            return grantable.filter(|action| self.catalogue()[action].class != Class::Playbook);
        }
        grantable
    }
}

/// Whether the object is a RoleBinding or an AccessPolicy. No other kind has a path.
fn is_binding(object: &Object) -> bool {
    object.path().is_some()
}

fn is_deny(object: &Object) -> bool {
    matches!(&object.spec, Spec::RoleBinding(spec) if spec.deny)
}

fn closes_routes(object: &Object) -> bool {
    matches!(&object.spec, Spec::RoleBinding(spec) if spec.close_indirect_routes)
}

/// The object after the change, unless the change deletes it or plainly makes it no wider.
fn added_or_widened(change: &Change) -> Option<&Object> {
    let after = change.after.as_deref()?;
    match change.before.as_deref() {
        Some(before) if is_within(after, before) => None,
        _ => Some(after),
    }
}

/// Whether the rights that an author has by `own` count towards writing a binding with these terms at a path.
///
/// A just-in-time grant does not count, nor does a binding that ends sooner, or its holder could make it last.
fn can_back(own: &Binding, terms: &Terms, path: &ScopePath) -> bool {
    let is_standing_allow = matches!(own.origin, Origin::Standing) && !own.is_deny();
    let lasts_as_long = match own.expires() {
        None => true,
        Some(own_end) => terms.expires.is_some_and(|end| end <= own_end),
    };

    is_standing_allow && lasts_as_long && !own.terms.is_constrained() && own.path().contains(path)
}

/// Actions that an author would hand on and does not hold.
struct MissingRights {
    /// The name of one of them.
    first: String,
    /// How many others there are.
    more: usize,
    why: String,
}

impl MissingRights {
    /// `attempt` is what the author tried, to follow the word "cannot".
    fn into_refusal(self, attempt: &str) -> Invalid {
        let more = if self.more == 0 { String::new() } else { format!(" (and {} more)", self.more) };
        Invalid::new(format!("cannot {attempt} {}{more}: {}", self.first, self.why))
            .hint("unless you are an admin, you can hand on only what you hold yourself")
    }
}
