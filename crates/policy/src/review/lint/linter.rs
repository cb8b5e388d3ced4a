//! What the checks share during one pass over a policy. The costly parts are worked out when they are first needed.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
    rc::Rc,
    sync::Arc,
};

use foldhash::HashMap;
use jiff::Timestamp;

use super::{guesses::Guesses, overlaps, suspects::Suspects};
use crate::{
    Binding, Policy, Problem,
    catalogue::{Action, ActionSet, Class, Permission, ResourceType},
    engine::terms::Terms,
    object::{API_GROUP, Key, Spec},
    review::Condition,
    syntax::Name,
};

/// What follows from a binding's terms alone, whoever its subjects are.
pub(super) struct TermsSummary {
    /// The conditions that fail and are worth a warning.
    pub failing: Vec<Condition>,
    /// The actions that can match something.
    pub actions: ActionSet,
    /// Those of them whose rule has no Scope.
    pub unscoped_actions: ActionSet,
}

/// One pass over a policy. Each check is a method of it.
pub(super) struct Linter<'a> {
    pub policy: &'a Policy,
    pub now: Timestamp,
    /// The teams that exist: `admins`, the Team objects, and those that an identity provider fills.
    pub teams: BTreeSet<&'a str>,
    /// The actions by which a holder can give themselves any other.
    pub as_good_as_admin: ActionSet,
    /// The actions that create or change custom resources.
    pub custom_writes: ActionSet,
    /// The action that changes a namespace's labels.
    pub relabel: ActionSet,
    pub guesses: Guesses,
    suspects: OnceCell<Suspects<'a>>,
    /// For each Role that is bound, whether all of its bindings are denies.
    is_only_denied: OnceCell<HashMap<&'a Key, bool>>,
    overlaps: OnceCell<HashMap<&'a Name, Vec<Problem>>>,
    /// Thousands of bindings share a few terms, so each is summarised once and found again by its address.
    summaries: RefCell<HashMap<*const Terms, Rc<TermsSummary>>>,
}

impl<'a> Linter<'a> {
    pub fn new(policy: &'a Policy, now: Timestamp) -> Self {
        let named = |names: &[&str]| policy.catalogue().select(|action| names.contains(&action.name.as_str()));
        Self {
            policy,
            now,
            teams: existing_teams(policy),
            as_good_as_admin: policy.catalogue().select(is_as_good_as_admin),
            custom_writes: policy.catalogue().select(writes).filter(|action| policy.catalogue().is_custom(action)),
            relabel: named(&["k8s/namespaces/write"]),
            guesses: Guesses::default(),
            suspects: OnceCell::new(),
            is_only_denied: OnceCell::new(),
            overlaps: OnceCell::new(),
            summaries: RefCell::default(),
        }
    }

    /// Everyone who might be under a deny.
    pub fn suspects(&self) -> &Suspects<'a> {
        self.suspects.get_or_init(|| Suspects::new(self.policy))
    }

    /// The warnings that a resource group takes in the namespaces of others.
    pub fn overlaps_of(&self, group: &Name) -> Vec<Problem> {
        let by_group = self.overlaps.get_or_init(|| overlaps::find(self.policy));
        by_group.get(group).cloned().unwrap_or_default()
    }

    pub fn summary(&self, binding: &Binding) -> Rc<TermsSummary> {
        let mut summaries = self.summaries.borrow_mut();
        let summary = summaries
            .entry(Arc::as_ptr(&binding.terms))
            .or_insert_with(|| Rc::new(summarise(self.policy, &binding.terms)));
        Rc::clone(summary)
    }

    /// Whether a Role is bound at least once, and only by denies. Such a Role gives nothing, however much it has.
    pub fn is_bound_only_to_deny(&self, role: &Key) -> bool {
        let by_role = self.is_only_denied.get_or_init(|| {
            let mut by_role = HashMap::default();
            for binding in self.policy.bindings.iter() {
                *by_role.entry(binding.role()).or_insert(true) &= binding.is_deny();
            }
            by_role
        });
        by_role.get(role) == Some(&true)
    }
}

fn summarise(policy: &Policy, terms: &Terms) -> TermsSummary {
    let mut failing = Vec::from(policy.conditions_of(terms));
    failing.retain(|condition| !condition.holds() && !policy.loses_only_by_wildcards(terms));

    let unscoped_rules = terms.role.rules.iter().filter(|rule| rule.resource.is_none());
    let unscoped_actions = unscoped_rules.map(|rule| policy.applicable(terms, rule)).sum();

    TermsSummary { failing, actions: policy.all_applicable(terms), unscoped_actions }
}

fn existing_teams(policy: &Policy) -> BTreeSet<&str> {
    let mut teams = BTreeSet::from(["admins"]);
    for object in policy.objects().values() {
        match &object.spec {
            Spec::Team(_) => {
                teams.insert(object.key.name.as_str());
            }
            Spec::IdentityProvider(provider) => {
                teams.extend(provider.teams.iter().map(|mapping| mapping.team.as_str()));
                let by_pattern = policy.teams_filled_by(provider).map(|team| policy.directory.name(team));
                teams.extend(by_pattern.filter_map(|subject| subject.strip_prefix("team:")));
            }
            _ => {}
        }
    }
    teams
}

/// Whether an action lets its holder rewrite who has which access.
fn is_as_good_as_admin(action: &Action) -> bool {
    let changes_what_defines_access = matches!(
        action.class,
        Class::PlatformChange(
            ResourceType::Scope
                | ResourceType::Role
                | ResourceType::Team
                | ResourceType::ServicePrincipal
                | ResourceType::Boundary
                | ResourceType::ResourceGroup
                | ResourceType::Action
                | ResourceType::IdentityProvider
        )
    );

    changes_what_defines_access
        || action.carries.iter().any(writes_policy_in_a_cluster)
        || matches!(action.name.as_str(), "platform/cluster/update" | "platform/token/issue")
}

fn writes(action: &Action) -> bool {
    action.carries.iter().any(|permission| matches!(permission.verb.as_str(), "create" | "update" | "patch"))
}

/// Whether a Kubernetes permission writes Keelward's own custom resources.
fn writes_policy_in_a_cluster(permission: &Permission) -> bool {
    permission.group == API_GROUP && !matches!(permission.verb.as_str(), "get" | "list" | "watch")
}
