//! Roles, and the two ways of giving one: a RoleBinding and an AccessPolicy.

use std::{collections::HashSet, num::NonZeroU8};

use jiff::Timestamp;

use super::{Check, check::require, declare::spec};
use crate::{
    Invalid, Problem,
    syntax::{AutomationKind, Duration, Name, Pattern, People, Reference, ScopePath},
};

spec! {
    /// A named set of actions. It does nothing until a RoleBinding or an AccessPolicy names it.
    pub struct RoleSpec {
        /// What the Role is for.
        pub description: Option<String>,
        /// A name for people to read. It has no effect on access.
        pub display_name: Option<String>,
        /// The name of an icon. It has no effect on access.
        pub icon: Option<String>,
        /// One or more rules. A request must fit a single rule: parts of different rules never add up.
        pub rules: Vec<RuleSpec>,
    }

    /// Some actions, and perhaps the resources that they may be used on.
    #[derive(Default)]
    pub struct RuleSpec {
        /// The rule's name, which must be unique in the Role.
        pub name: String,
        /// What the rule is for.
        pub description: Option<String>,
        /// One action or pattern, in place of `actions`.
        pub action: Option<String>,
        /// Actions or patterns, such as `k8s/pods/*`. `*` matches any run of characters, and case does not matter.
        pub actions: Vec<String>,
        /// Exceptions to `actions`. They trim this rule only, so another can still give them. To forbid, use a deny.
        pub not_actions: Vec<String>,
        /// Actions that Keelward alone serves: `k8s/secrets/readMetadata` and `helm/releases/*`.
        pub data_actions: Vec<String>,
        /// Exceptions to `dataActions`. They trim this rule only.
        pub not_data_actions: Vec<String>,
        /// Lets the rule reach what a built-in Role's does: cluster-scoped objects such as Nodes, protected namespaces,
        /// and all namespaces at once. Those are reached only by a binding at `/`.
        pub cluster_wide: bool,
        /// Limits the rule to the resources in a Scope.
        pub resource: Option<ScopeRef>,
        /// The Scope of the catalogue items that playbooks may be run against.
        pub target: Option<ScopeRef>,
    }

    /// Refers to a Scope.
    pub struct ScopeRef {
        /// A Scope, as `name` or `namespace/name`.
        pub scope_ref: Reference,
    }

    /// Gives a Role to subjects at a place or, with `deny`, refuses it to them.
    pub struct RoleBindingSpec {
        /// What the binding is for.
        pub description: Option<String>,
        /// A name for people to read. It has no effect on access.
        pub display_name: Option<String>,
        /// The name of an icon. It has no effect on access.
        pub icon: Option<String>,
        /// A Role, as `name` or `namespace/name`, such as `keelward-builtin/reader`.
        pub role: Reference,
        /// Whom the binding applies to.
        pub subjects: Subjects,
        /// Those among `subjects` whom the binding passes over.
        pub except: Option<Box<Subjects>>,
        /// Where the binding applies: `/`, `/<boundary>` or `/<boundary>/<group>`.
        #[serde(default)]
        pub scope: ScopePath,
        /// Limits every rule of the Role to a Scope.
        pub constraint: Option<Box<Constraint>>,
        /// When the binding stops applying, such as `"2031-01-01T00:00:00Z"`.
        pub expires_at: Option<Timestamp>,
        /// Refuses the Role's actions to the subjects, whatever else allows them.
        pub deny: bool,
        /// On a deny of `k8s/secrets/reveal`, also stops its subjects from having a workload, a shell, a ServiceAccount
        /// or a node give them those Secrets. They can still deploy, scale, restart and delete.
        pub close_indirect_routes: bool,
    }

    /// Narrows every rule of the Role.
    pub struct Constraint {
        /// The Scope that the resource must be in.
        pub resource: Option<ScopeRef>,
        /// The Scope that the target of a playbook's run must be in.
        pub target: Option<ScopeRef>,
    }

    /// Lets those who are eligible ask for a Role for a limited time.
    pub struct AccessPolicySpec {
        /// What the access is for.
        pub description: Option<String>,
        /// The Role that can be asked for, as `name` or `namespace/name`.
        pub role: Reference,
        /// Where a grant applies: `/`, `/<boundary>` or `/<boundary>/<group>`.
        #[serde(default)]
        pub scope: ScopePath,
        /// Limits every rule of the Role to a Scope, as in a RoleBinding.
        pub constraint: Option<Box<Constraint>>,
        /// Who may ask.
        pub eligible: Subjects,
        /// Who may approve a request. Without approvers, a request is active at once, and is still audited.
        pub approvers: Option<Subjects>,
        /// How many different approvers must agree. The default is one.
        pub approvals: Option<NonZeroU8>,
        /// The longest time that can be asked for, such as `1h`.
        pub max_duration: Duration,
        /// How whoever asks, and whoever approves, must have signed in. An API token can then do neither.
        pub sign_in: Option<SignInRequirement>,
    }

    /// What a sign-in must be like, by the identity provider's word.
    pub struct SignInRequirement {
        /// The longest time since the person last proved who they are, such as `10m`. It is OIDC's `max_age`.
        pub max_age: Option<Duration>,
        /// The strength that the provider must name in its `acr` claim, such as Okta's `phr`.
        pub acr: Option<String>,
    }

    /// A set of principals: those that any entry of any list selects.
    #[derive(Default)]
    pub struct Subjects {
        /// E-mail addresses, `<provider>:<username>`, `<provider>:*`, or `*` alone for all people.
        pub people: Vec<People>,
        /// The names of teams, whose members are selected.
        pub teams: Vec<Name>,
        /// The names of ServicePrincipals.
        pub services: Vec<Name>,
        /// Playbooks, by namespace and name.
        pub playbooks: Vec<Automations>,
        /// Notifications, by namespace and name.
        pub notifications: Vec<Automations>,
        /// Scrapers, by namespace and name.
        pub scrapers: Vec<Automations>,
        /// Canaries, by namespace and name.
        pub canaries: Vec<Automations>,
        /// Topologies, by namespace and name.
        pub topologies: Vec<Automations>,
        /// Plugins, by namespace and name.
        pub plugins: Vec<Automations>,
    }

    /// Selects automation of one kind by its namespace and name.
    pub struct Automations {
        /// An exact namespace. Leave it out, or write `*`, to match any.
        pub namespace: Option<Pattern>,
        /// An exact name. Leave it out, or write `*`, to match any.
        pub name: Option<Pattern>,
    }
}

impl Automations {
    /// The patterns for the namespace and the name, with `*` for one that is left out.
    fn patterns(&self) -> [&Pattern; 2] {
        [&self.namespace, &self.name].map(|pattern| pattern.as_ref().unwrap_or(&Pattern::Any))
    }

    /// Whether it takes any namespace or any name, and so also selects automation that someone creates later.
    pub(crate) fn is_open_ended(&self) -> bool {
        self.patterns().contains(&&Pattern::Any)
    }
}

impl Subjects {
    /// Every entry of the six lists of automation, with the kind that its list is for.
    pub(crate) fn automations(&self) -> impl Iterator<Item = (AutomationKind, &Automations)> {
        let lists = [
            (AutomationKind::Playbook, &self.playbooks),
            (AutomationKind::Notification, &self.notifications),
            (AutomationKind::Scraper, &self.scrapers),
            (AutomationKind::Canary, &self.canaries),
            (AutomationKind::Topology, &self.topologies),
            (AutomationKind::Plugin, &self.plugins),
        ];
        lists.into_iter().flat_map(|(kind, list)| list.iter().map(move |entry| (kind, entry)))
    }

    /// Every entry, spelled as the ID that it selects, with `*` for any: `team:payments`, `playbook:ops/*`.
    pub fn ids(&self) -> impl Iterator<Item = String> {
        let people = self.people.iter().map(People::to_string);
        let teams = self.teams.iter().map(|team| format!("team:{team}"));
        let services = self.services.iter().map(|service| format!("service:{service}"));
        let automations = self.automations().map(|(kind, entry)| {
            let [namespace, name] = entry.patterns();
            format!("{kind}:{namespace}/{name}")
        });
        people.chain(teams).chain(services).chain(automations)
    }

    /// Checks the subjects that are written at `field`.
    pub(super) fn check(&self, field: &str, problems: &mut Vec<Problem>) {
        if self.people.len() > 1 && self.people.contains(&People::Everyone) {
            problems.push(Invalid::new("\"*\" must be the only entry of `people`").at(format!("{field}.people")));
        }

        // A principal is looked up by exact ID or by `*`, so a prefix such as `ops-*` would silently select nobody.
        for pattern in self.automations().flat_map(|(_, entry)| entry.patterns()) {
            let text = pattern.to_string();
            if *pattern != Pattern::Any && text.parse::<Name>().is_err() {
                let invalid = Invalid::new(format!("{text:?} cannot select automation"));
                problems.push(invalid.hint("write an exact name or \"*\"").at(field));
            }
        }
    }
}

impl AccessPolicySpec {
    /// How many approvals make a request active. With no approvers, that is none.
    pub fn approvals_needed(&self) -> usize {
        if self.approvers.is_none() {
            return 0;
        }
        match self.approvals {
            Some(count) => usize::from(count.get()),
            None => 1,
        }
    }
}

impl Check for RoleSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        require(&self.rules, "spec.rules", problems);

        let mut names = HashSet::new();
        for (index, rule) in self.rules.iter().enumerate() {
            let mut report = |message: String| problems.push(Invalid::new(message).at(format!("spec.rules[{index}]")));
            let name = &rule.name;
            if !names.insert(name) {
                report(format!("two rules are named {name:?}"));
            }
            if rule.action.is_some() && !rule.actions.is_empty() {
                report(format!("rule {name:?} has both `action` and `actions`"));
            }
            if rule.action.is_none() && rule.actions.is_empty() && rule.data_actions.is_empty() {
                report(format!("rule {name:?} has no `action`, `actions` or `dataActions`"));
            }
        }
    }
}

impl Check for RoleBindingSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        self.subjects.check("spec.subjects", problems);
        if let Some(except) = &self.except {
            except.check("spec.except", problems);
        }
        if self.close_indirect_routes && !self.deny {
            let invalid =
                Invalid::new("`closeIndirectRoutes` is only for a deny").hint("add `deny: true`, or remove it");
            problems.push(invalid.at("spec.closeIndirectRoutes"));
        }
    }
}

impl Check for AccessPolicySpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        self.eligible.check("spec.eligible", problems);
        if let Some(acr) = self.sign_in.as_ref().and_then(|sign_in| sign_in.acr.as_ref())
            && !acr.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/".contains(c))
        {
            let invalid = Invalid::new("`acr` names one strength").hint("use letters, digits and -_.:/");
            problems.push(invalid.at("spec.signIn.acr"));
        }

        if let Some(approvers) = &self.approvers {
            approvers.check("spec.approvers", problems);
        } else if self.approvals.is_some() {
            let invalid = Invalid::new("`approvals` is set, but there are no `approvers`")
                .hint("name the approvers, or remove `approvals` to let requests activate at once");
            problems.push(invalid.at("spec.approvals"));
        }
    }
}
