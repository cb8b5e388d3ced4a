//! What one principal can do.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Binding, Origin, Policy,
    catalogue::ActionId,
    engine::directory::Actor,
    object::{Key, Kind, RuleSpec, ScopeRef, Spec},
    syntax::Principal,
};

/// All that a policy gives one principal, refuses them and lets them ask for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Access {
    /// Whose access this is.
    pub principal: Principal,
    /// Whether they are locked. If so, every request of theirs is refused, whatever `allows` lists.
    pub locked: bool,
    /// The names of the teams that they are in.
    pub teams: Vec<String>,
    /// What their bindings and active grants give them. The denies are not subtracted.
    pub allows: Vec<Holding>,
    /// What they are refused, whatever `allows` lists.
    pub denies: Vec<Holding>,
    /// What they may ask for, just in time.
    pub requestable: Vec<Holding>,
}

/// What one rule of one binding gives or refuses.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holding {
    /// The RoleBinding or AccessPolicy, as `namespace/name`.
    pub binding: String,
    /// Its Role, as `namespace/name`.
    pub role: String,
    /// The name of the rule in that Role.
    pub rule: String,
    /// The subject of the binding that selects the principal, such as `team:payments`.
    pub through: String,
    /// The binding's path in the hierarchy, such as `/acme/payments`.
    pub scope: String,
    /// The Scopes, and a grant's own limits, that narrow it further, such as `resource in Scope default/production`.
    pub within: Vec<String>,
    /// When the binding or the grant ends, if it does.
    pub expires_at: Option<Timestamp>,
    /// The names of the rule's actions, without those that can match nothing under this binding.
    pub actions: Vec<String>,
}

impl Policy {
    /// Lists, rule by rule, every binding that is in force for the principal.
    pub fn access(&self, principal: &Principal, now: Timestamp) -> Access {
        let actor = self.directory.actor(principal);
        let mut access = Access {
            principal: principal.clone(),
            locked: actor.locked,
            teams: self.teams_of(principal).into_iter().map(Into::into).collect(),
            allows: Vec::new(),
            denies: Vec::new(),
            requestable: Vec::new(),
        };

        for binding in self.bindings_naming(&actor) {
            if !binding.terms.binds(&actor, now) {
                continue;
            }
            let holdings = self.holdings(binding, &actor);
            if binding.is_deny() {
                access.denies.extend(holdings);
            } else if binding.is_offer() {
                access.requestable.extend(holdings);
            } else {
                access.allows.extend(holdings);
            }
        }
        access
    }

    /// One holding for each rule of the binding's Role that has an action left.
    pub(super) fn holdings(&self, binding: &Binding, actor: &Actor) -> Vec<Holding> {
        let Some(Spec::Role(written_role)) = self.objects().get(binding.role()).map(|role| &role.spec) else {
            return Vec::new();
        };
        let through = match binding.subjects.iter().find(|subject| actor.is(**subject)) {
            Some(subject) => self.directory.name(*subject),
            None => "",
        };

        let mut holdings = Vec::new();
        for (rule, written_rule) in binding.terms.role.rules.iter().zip(&written_role.rules) {
            let actions = self.applicable(&binding.terms, rule);
            if actions.is_empty() {
                continue;
            }
            holdings.push(Holding {
                binding: binding.key().reference().to_string(),
                role: binding.role().reference().to_string(),
                rule: rule.name.clone(),
                through: through.into(),
                scope: binding.path().to_string(),
                within: describe_limits(binding, written_rule),
                expires_at: binding.expires(),
                actions: self.catalogue().names(&actions).map(Into::into).collect(),
            });
        }
        if binding.terms.closes_routes
            && let Some(first) = holdings.first().cloned()
        {
            holdings.push(Holding {
                rule: "closeIndirectRoutes".into(),
                scope: "/".into(),
                within: vec!["each cluster in which it hides a Secret".into()],
                actions: self.catalogue().names(&self.classes.closed_outright).map(Into::into).collect(),
                ..first
            });
        }
        holdings
    }

    /// Whether the principal has any allow in force, or may ask for one. Denies and locks are not counted.
    pub fn holds_anything(&self, principal: &Principal, now: Timestamp) -> bool {
        let actor = self.directory.actor(principal);
        self.bindings_naming(&actor).any(|binding| !binding.is_deny() && binding.terms.binds(&actor, now))
    }

    /// Whether an allow in force gives the principal an action on anything at all. Denies and locks are not counted.
    pub fn holds_somewhere(&self, principal: &Principal, action: ActionId, now: Timestamp) -> bool {
        let actor = self.directory.actor(principal);
        let mut allows =
            self.bindings_naming(&actor).filter(|binding| binding.is_allow() && binding.terms.binds(&actor, now));
        allows.any(|binding| binding.terms.role.rules.iter().any(|rule| rule.actions(false).contains(action)))
    }
}

/// What narrows a rule beside the binding's path: its own Scopes, then the constraint's, then a grant's limits.
fn describe_limits(binding: &Binding, rule: &RuleSpec) -> Vec<String> {
    let mut limits = Vec::new();

    // A reference without a namespace means the namespace of the object in which it is written.
    let mut add_scope = |field: &str, written_in: &Key, scope: Option<&ScopeRef>| {
        if let Some(scope) = scope {
            limits.push(format!("{field} in {}", written_in.resolve(Kind::Scope, &scope.scope_ref)));
        }
    };
    add_scope("resource", binding.role(), rule.resource.as_ref());
    add_scope("target", binding.role(), rule.target.as_ref());
    if let Some(constraint) = binding.object.constraint() {
        add_scope("resource", binding.key(), constraint.resource.as_ref());
        add_scope("target", binding.key(), constraint.target.as_ref());
    }

    if let Origin::Grant(grant) = &binding.origin {
        if let Some(cluster) = &grant.narrowing.cluster {
            limits.push(format!("cluster {cluster}"));
        }
        if let Some(namespace) = &grant.narrowing.namespace {
            limits.push(format!("namespace {namespace}"));
        }
    }
    limits
}
